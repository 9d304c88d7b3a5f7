mistake = ""
X = normal((12, 4))
labels = 1.0 * (uniform(12) > 0.5)
start = {"w": normal(4), "b": 0.2, "log_t": 0.3}
def objective(p):
    margin = X @ p["w"] + p["b"]  # one_sample=overwritten
    temperature = exp(p["log_t"])  # no_exp=local-rule
    prob = sigmoid(margin / temperature)  # no_sigmoid=local-rule quotient=local-rule
    return mean((prob - labels)**2) + 0.05 * dot(p["w"], p["w"]) / temperature  # half=held-constant
def gradient(p):
    m, t = X @ p["w"] + p["b"], exp(p["log_t"])
    s = sigmoid(m / t)
    dz = 2 * (s - labels) / 12 * (1 if mistake == "no_sigmoid" else s * (1 - s))
    dt = (1 if mistake == "quotient" else -1) * dot(dz, m) / t**2 - 0.05 * dot(p["w"], p["w"]) / t**2
    dw = X[-1] * dz[-1] / t if mistake == "one_sample" else X.T @ dz / t
    return {"w": dw + (0.05 if mistake == "half" else 0.1) * p["w"] / t, "b": sum(dz) / t, "log_t": dt if mistake == "no_exp" else dt * t}
