mistake = ""
W, c = normal((5, 4)), normal(5)
start = normal(4)
def objective(x):
    h = W @ x
    mu = mean(h)  # centre=held-constant
    sigma = std(h)  # spread=held-constant
    y = (h - mu) / sigma
    return dot(c, exp(y))
def gradient(x):
    h = W @ x
    y = (h - mean(h)) / std(h)
    g = c * exp(y)
    return W.T @ (g - (0 if mistake == "centre" else mean(g)) - (0 if mistake == "spread" else y * mean(g * y))) / std(h)
