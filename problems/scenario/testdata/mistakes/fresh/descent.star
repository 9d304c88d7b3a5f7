mistake = ""
B = normal((3, 3))
H = B @ B.T / 4 + eye(3)
goal = normal(3)
start = normal(3)
def inner_step(w, x):
    slope = H @ w + w**3 - x
    return w - 0.1 * slope
def objective(x):
    w = sin(x)  # warm_start=held-constant
    for _ in range(4):
        w = inner_step(w, x)  # five=horizon three=horizon
    return sum((w - goal)**2)
def gradient(x):
    ws = [sin(x)]
    for _ in range({"five": 5, "three": 3}.get(mistake, 4)):
        ws.append(inner_step(ws[-1], x))
    g, total = 2 * (ws[-1] - goal), 0
    for w in ws[:-1][::-1]:
        total = total + 0.1 * g
        g = g - 0.1 * (H @ g + 3 * w**2 * g)
    return total + (0 if mistake == "warm_start" else g * cos(x))
