mistake = ""
C = normal((3, 3))
start = 2 * eye(3) + 0.4 * normal((3, 3))
def objective(x):
    X = inv(x)  # neither=transposed sign=local-rule
    fit = sum(C * X)
    _, volume = slogdet(x)  # det=transposed
    return fit * volume
def gradient(x):
    X, volume = inv(x), slogdet(x)[1]
    first = {"neither": -X @ C @ X, "sign": X.T @ C @ X.T}.get(mistake, -X.T @ C @ X.T)
    return first * volume + sum(C * X) * (X if mistake == "det" else X.T)
