mistake = ""
K, V, G = normal((3, 3)), normal((3, 3)), normal((3, 3))
start = normal((3, 3))
def rows_to_one(m):
    e = exp(m)
    return e / e.sum(axis=1, keepdims=True)  # denominator=held-constant diagonal=local-rule
def objective(Q):
    scores = Q @ K.T / 1.7  # keys=transposed
    weights = rows_to_one(scores)
    out = weights @ V + Q  # values=transposed skip=held-constant
    return (G * tanh(out)).sum()
def gradient(Q):
    w = rows_to_one(Q @ K.T / 1.7)
    do = G * (1 - tanh(w @ V + Q)**2)
    dw = do @ (V if mistake == "values" else V.T)
    ds = {"denominator": w * dw, "diagonal": w * (1 - w) * dw}.get(mistake, w * (dw - (w * dw).sum(axis=1, keepdims=True)))
    return ds @ (K.T if mistake == "keys" else K) / 1.7 + (0 if mistake == "skip" else do)
