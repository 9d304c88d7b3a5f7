mistake = ""
S, A, gamma, tau = 4, 3, 0.9, 0.6
P = softmax(2 * normal((A, S, S)), axis=2)
demos = uniform((S, A))
start = normal((S, A))
def objective(x):
    Q = soft_bellman(P, x, gamma, tau)  # one_step=not-implicit forward=transposed
    pi = softmax(Q / tau, axis=1)  # baseline=held-constant
    return sum((pi - demos)**2)
def gradient(x):
    pi = softmax(soft_bellman(P, x, gamma, tau) / tau, axis=1)
    g = 2 * (pi - demos)
    dQ = (pi * (g - (0 if mistake == "baseline" else sum(pi * g, axis=1, keepdims=True))) / tau).reshape(-1)
    M = (transpose(P, (1, 0, 2))[:, :, :, None] * pi).reshape(S * A, S * A)
    if mistake == "one_step":
        return dQ
    return solve(eye(S * A) - gamma * (M if mistake == "forward" else M.T), dQ)
