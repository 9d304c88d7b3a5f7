mistake = ""
n = 5
P = softmax(2 * normal((n, n)), axis=1)
Phi = normal((n, 4))
r = normal(n)
start = normal(4)
def value(x):
    return Phi @ x
def objective(x):
    v = value(x)
    ahead = P @ v  # untransposed=transposed
    target = r + 0.9 * ahead  # semi=held-constant undiscounted=local-rule
    delta = target - v  # sign=local-rule
    return 0.5 * sum(delta**2) + 0.1 * sum(cos(x))
def gradient(x):
    delta = r + 0.9 * P @ Phi @ x - Phi @ x
    back = {"semi": 0, "undiscounted": 1}.get(mistake, 0.9) * (P if mistake == "untransposed" else P.T) @ delta
    return Phi.T @ (back + (delta if mistake == "sign" else -delta)) - 0.1 * sin(x)
