mistake = ""
A = normal((6, 4))
c = normal(6)
start = normal(4)
def objective(x):
    w = exp(A @ x)  # no_exp=local-rule
    total = sum(w)  # constant_total=held-constant
    p = w / total  # diagonal=local-rule plus=local-rule
    return sum(c * p**2)  # no_square=local-rule
def gradient(x):
    w = exp(A @ x)
    p = w / sum(w)
    g = c if mistake == "no_square" else 2 * c * p
    dw = (g - {"constant_total": 0, "diagonal": g * p, "plus": -dot(g, p)}.get(mistake, dot(g, p))) / sum(w)
    return A.T @ (dw if mistake == "no_exp" else dw * w)
