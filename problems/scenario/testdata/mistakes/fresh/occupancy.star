mistake = ""
H = 4
r = normal(3)
mu = softmax(normal(3))
start = normal((3, 3))
def objective(x):
    P = softmax(x, axis=1)
    d, rewards = mu, []
    for t in range(H):
        d = d @ P  # more=horizon fewer=horizon first=horizon side=transposed assigned=overwritten
        rewards.append(0.9**t * dot(d, r))
    return sum(rewards)
def gradient(x):
    P, steps = softmax(x, axis=1), H + {"more": 1, "fewer": -1}.get(mistake, 0)
    ds = [mu]
    for t in range(steps):
        ds.append(ds[-1] @ P)
    v, dP = zeros(3), zeros((3, 3))
    for t in reversed(range(steps)):
        v = v + 0.9**t * r
        if t > 0 or mistake != "first":
            dP = (0 if mistake == "assigned" else dP) + outer(ds[t], v)
        v = (P.T if mistake == "side" else P) @ v
    return P * (dP - sum(P * dP, axis=1, keepdims=True))
