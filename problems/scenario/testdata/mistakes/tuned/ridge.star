mistake = ""
X, y = normal((8, 3)), normal(8)
V, t = normal((5, 3)), normal(5)
start = 0.5 * normal(3)
def fit(x):
    return minimize(lambda w: 0.5 * sum((X @ w - y)**2) + 0.5 * sum(exp(x) * w**2), zeros(3))  # no_hessian=not-implicit
def objective(x):
    w = fit(x)  # envelope=held-constant
    return sum((V @ w - t)**2 * exp(sum(x) / 5))
def gradient(x):
    w, weight = fit(x), exp(sum(x) / 5)
    g = 2 * V.T @ (V @ w - t) * weight
    u = {"no_hessian": g, "envelope": 0 * g}.get(mistake, solve(X.T @ X + diag(exp(x)), g))
    return -u * exp(x) * w + sum((V @ w - t)**2) * weight / 5
