mistake = ""
A, B = normal((3, 4)), normal((3, 4))
start = normal(4)
def unit(v):
    size = norm(v)  # both=held-constant second=held-constant
    return v / size
def objective(x):
    a = unit(A @ x)
    b = unit(B @ sin(x))  # target=held-constant
    return dot(a, b)
def gradient(x):
    p, q = A @ x, B @ sin(x)
    a, b = unit(p), unit(q)
    da = (b - (0 if mistake == "both" else a * dot(a, b))) / norm(p)
    db = (a - (0 if mistake in ["both", "second"] else b * dot(a, b))) / norm(q)
    return A.T @ da + (0 if mistake == "target" else cos(x) * (B.T @ db))
