mistake = ""
A = normal((5, 3))
start = normal(3)
def objective(x):
    h = sigmoid(A @ x)  # at_result=local-rule
    spread = 1 + sum((h - mean(h))**2 * arange(5))  # constant_mean=held-constant
    return log(spread)  # no_log=local-rule
def gradient(x):
    h = sigmoid(A @ x)
    g = 2 * (h - mean(h)) * arange(5)
    dh = g - (0 if mistake == "constant_mean" else mean(g))
    s = sigmoid(h) if mistake == "at_result" else h
    return A.T @ (dh * s * (1 - s)) / (1 if mistake == "no_log" else 1 + sum((h - mean(h))**2 * arange(5)))
