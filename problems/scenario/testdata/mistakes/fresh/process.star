mistake = ""
t = 3 * uniform(5)
y = normal(5)
D = (t[:, None] - t[None, :])**2
start = 0.3 * normal(3)
def kernel(x):
    return exp(x[0]) * exp(-D * exp(x[1])) + exp(x[2]) * eye(5)  # decay=local-rule
def objective(x):
    K = kernel(x)
    alpha = solve(K, y)  # minus=local-rule
    return exp(0.05 * dot(y, alpha)) * (9 + slogdet(K)[1])  # volume=held-constant
def gradient(x):
    K = kernel(x)
    a, w = solve(K, y), exp(0.05 * dot(y, solve(K, y)))
    G = (0.05 if mistake == "minus" else -0.05) * w * (9 + slogdet(K)[1]) * outer(a, a) + (0 if mistake == "volume" else w) * inv(K)
    E = exp(-D * exp(x[1]))
    return array([sum(G * E) * exp(x[0]), -sum(G * D * (1 if mistake == "decay" else E)) * exp(x[0] + x[1]), sum(diag(G)) * exp(x[2])])
