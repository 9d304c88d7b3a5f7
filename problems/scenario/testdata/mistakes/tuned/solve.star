mistake = ""
B = normal((4, 4))
b = normal(4)
start = 0.3 * normal((4, 4))
def objective(x):
    K = 4 * eye(4) + x + 0.3 * B  # constant_matrix=held-constant
    u = solve(K, b + diag(x))  # untransposed=transposed no_solve=not-implicit sign=local-rule outer=transposed
    return sum(u**3)
def gradient(x):
    K = 4 * eye(4) + x + 0.3 * B
    u = solve(K, b + diag(x))
    g = 3 * u**2
    a = g if mistake == "no_solve" else solve(K if mistake == "untransposed" else K.T, g)
    dK = {"sign": outer(a, u), "outer": -outer(u, a), "constant_matrix": 0}.get(mistake, -outer(a, u))
    return dK + diag(a)
