mistake = ""
n = 5
links = uniform((n, n))
want = softmax(normal(n))
start = 0.5 * normal(n)
def chain(x):
    raw = links * exp(x)
    return raw / sum(raw, axis=1, keepdims=True)  # rows=held-constant
def rank(x):
    M = chain(x)
    def sweep(p):
        return 0.85 * (p @ M) + 0.15 / n  # side=transposed
    return fixed_point(sweep, ones(n) / n)  # once=not-implicit
def objective(x):
    return -dot(want, log(rank(x)))
def gradient(x):
    M, p = chain(x), rank(x)
    g = -want / p
    u = g if mistake == "once" else solve(eye(n) - 0.85 * (M.T if mistake == "side" else M), g)
    dM = 0.85 * outer(p, u)
    return sum(M * (dM - (0 if mistake == "rows" else sum(M * dM, axis=1, keepdims=True))), axis=0)
