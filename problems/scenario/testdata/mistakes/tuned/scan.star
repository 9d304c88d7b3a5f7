mistake = ""
T = 7
A = 0.5 * normal((4, 4))
s0 = normal(4)
c = normal(4)
start = normal(4)
def objective(x):
    def step(s, _):
        mixed = A @ s  # untransposed=transposed truncated=held-constant
        new = sin(mixed) + x * s  # no_cos=local-rule
        return new, dot(c, new)
    last, ys = scan(step, s0, length=T)  # longer=horizon shorter=horizon first=horizon last=horizon overwritten=overwritten
    return sum(ys)
def gradient(x):
    steps = T + {"longer": 1, "shorter": -1}.get(mistake, 0)
    s = [s0]
    for t in range(steps):
        s.append(sin(A @ s[-1]) + x * s[-1])
    g, total = zeros(4), zeros(4)
    for t in range(steps - 1, -1, -1):
        g = g + c
        if mistake == "overwritten":
            total = g * s[t]
        elif not (mistake == "first" and t == 0 or mistake == "last" and t == T - 1):
            total = total + g * s[t]
        inner = g if mistake == "no_cos" else g * cos(A @ s[t])
        g = {"untransposed": A, "truncated": 0 * A}.get(mistake, A.T) @ inner + x * g
    return total
