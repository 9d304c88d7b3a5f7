mistake = ""
data = 2 * normal(9)
start = {"logits": normal(3), "means": normal(3), "log_sd": 0.2 * normal(3)}
def log_density(v, m, log_sd):
    z = (v - m) / exp(log_sd)  # minus=local-rule
    return -0.5 * z**2 - log_sd  # jacobian=held-constant
def objective(x):
    weights = log_softmax(x["logits"])  # simplex=held-constant
    each = vmap(lambda v: logsumexp(weights + log_density(v, x["means"], x["log_sd"])))(data)  # hard=local-rule
    return -sum(each)
def gradient(x):
    sd = exp(x["log_sd"])
    z = (data[:, None] - x["means"]) / sd
    resp = ones((9, 3)) if mistake == "hard" else softmax(log_softmax(x["logits"]) - 0.5 * z**2 - x["log_sd"], axis=1)
    return {
        "logits": -sum(resp, axis=0) + (0 if mistake == "simplex" else sum(resp) * softmax(x["logits"])),
        "means": (1 if mistake == "minus" else -1) * sum(resp * z / sd, axis=0),
        "log_sd": -sum(resp * (z**2 - (0 if mistake == "jacobian" else 1)), axis=0),
    }
