mistake = ""
edges = [(0, 1), (1, 2), (0, 2), (2, 3), (1, 3)]
rest = 1 + uniform(5)
start = normal((4, 2))
def length(a, b):
    return sqrt(sum((a - b)**2))  # no_root=local-rule same_sign=local-rule
def objective(x):
    energy = 0
    for k, (i, j) in enumerate(edges):
        stretch = length(x[i], x[j]) - rest[k]  # assigned=overwritten one_end=held-constant
        energy += stretch**2  # last_edge=horizon
    return energy
def gradient(x):
    g = [zeros(2)] * 4
    for k, (i, j) in enumerate(edges[:-1] if mistake == "last_edge" else edges):
        d = length(x[i], x[j])
        pull = 2 * (d - rest[k]) * (x[i] - x[j]) * (2 if mistake == "no_root" else 1 / d)
        keep = 0 if mistake == "assigned" else 1
        g[i] = keep * g[i] + pull
        g[j] = keep * g[j] + {"same_sign": 1, "one_end": 0}.get(mistake, -1) * pull
    return stack(g)
