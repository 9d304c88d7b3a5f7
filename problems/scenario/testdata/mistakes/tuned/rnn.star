mistake = ""
T = 6
U = normal((T + 1, 3))
c = normal(3)
h0 = normal(3)
start = 0.6 * normal((3, 3))
def objective(W):
    h = h0
    for t in range(T):
        h = tanh(W @ h + U[t])  # truncated=held-constant untransposed=transposed no_tanh=local-rule first=horizon last=horizon short=horizon overwritten=overwritten late=horizon
    return dot(c, h)
def gradient(W):
    steps = T - 1 if mistake == "short" else T
    hs = [h0]
    for t in range(steps):
        hs.append(tanh(W @ hs[-1] + U[t]))
    g, dW = c, zeros((3, 3))
    for t in range(steps - 1, -1, -1):
        dz = g if mistake == "no_tanh" else g * (1 - hs[t + 1]**2)
        part = outer(dz, hs[t + 1] if mistake == "late" else hs[t])
        if mistake == "overwritten":
            dW = part
        elif not (mistake == "first" and t == 0 or mistake == "last" and t == T - 1):
            dW = dW + part
        g = (W if mistake == "untransposed" else W.T) @ dz * (0 if mistake == "truncated" else 1)
    return dW
