mistake = ""
S, A = 4, 2
P = softmax(2 * normal((S, A, S)), axis=-1)
R = normal((S, A))
rho = softmax(normal(S))
start = normal((S, A))
def objective(theta):
    pi = softmax(theta, axis=-1)  # advantage=held-constant
    P_pi = einsum("sa,san->sn", pi, P)  # dynamics=held-constant
    r_pi = einsum("sa,sa->s", pi, R)
    V = inv(eye(S) - 0.9 * P_pi) @ r_pi  # visits=transposed
    return rho @ V
def gradient(theta):
    pi = softmax(theta, axis=-1)
    M = eye(S) - 0.9 * einsum("sa,san->sn", pi, P)
    V = solve(M, sum(pi * R, axis=1))
    d = solve(M if mistake == "visits" else M.T, rho)
    Q = R + (0 if mistake == "dynamics" else 0.9) * P @ V
    return d[:, None] * pi * (Q - (0 if mistake == "advantage" else sum(pi * Q, axis=1, keepdims=True)))
