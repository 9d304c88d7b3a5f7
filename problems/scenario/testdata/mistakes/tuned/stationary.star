mistake = ""
r = normal((4, 4))
start = normal((4, 4))
def objective(x):
    P = softmax(x, axis=1)
    d = stationary(P)  # frozen=held-constant one_step=not-implicit untransposed=transposed
    return dot(d, sum(P * r, axis=1))
def gradient(x):
    P = softmax(x, axis=1)
    d, g = stationary(P), sum(P * r, axis=1)
    Z = inv(eye(4) - P + outer(ones(4), d))
    h = {"frozen": 0 * g, "one_step": g, "untransposed": Z.T @ g}.get(mistake, Z @ g)
    dP = d[:, None] * (r + h)
    return P * (dP - sum(P * dP, axis=1, keepdims=True))
