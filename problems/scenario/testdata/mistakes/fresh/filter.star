mistake = ""
obs = normal((6, 3))
start = normal(3)
def objective(x):
    keep = sigmoid(x)
    def update(level, o):
        level = keep * level + o  # late=horizon
        return level, sum(level**2)
    _, errors = scan(update, ones(3), obs)  # drop_last=horizon drop_first=horizon assigned=overwritten
    return sum(errors)
def gradient(x):
    k, levels = sigmoid(x), [ones(3)]
    steps = 5 if mistake == "drop_last" else 6
    for t in range(steps):
        levels.append(k * levels[-1] + obs[t])
    g, dk = zeros(3), zeros(3)
    for t in range(steps - 1, 0 if mistake == "drop_first" else -1, -1):
        g = g + 2 * levels[t + 1]
        dk = g * levels[t + 1 if mistake == "late" else t] + (0 if mistake == "assigned" else dk)
        g = g * k
    return dk * k * (1 - k)
