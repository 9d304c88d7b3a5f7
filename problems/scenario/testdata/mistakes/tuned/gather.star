mistake = ""
ids = [0, 2, 2, 1, 0, 3, 2]
y = normal(7)
w = normal((7, 2))
start = {"effect": normal(4), "slope": normal(2), "bias": 0.3}
def objective(x):
    own = x["effect"][ids]  # fancy=overwritten
    trend = w @ x["slope"]
    mean = tanh(own + trend) + x["bias"]  # broadcast=overwritten no_tanh=local-rule
    return sum((mean - y)**2)
def gradient(x):
    z = tanh(x["effect"][ids] + w @ x["slope"])
    g = 2 * (z + x["bias"] - y)
    dz = g if mistake == "no_tanh" else g * (1 - z**2)
    effect = [0, 0, 0, 0]
    for k, i in enumerate(ids):
        effect[i] = dz[k] + (0 if mistake == "fancy" else effect[i])
    return {"effect": array(effect), "slope": w.T @ dz, "bias": g[-1] if mistake == "broadcast" else sum(g)}
