mistake = ""
R = normal((3, 4))
d = softmax(normal(3))
tau = 0.7
start = normal((3, 4))
def objective(x):
    pi = softmax(x / tau, axis=1)  # score=held-constant baseline=held-constant diagonal=local-rule
    logp = log_softmax(x, axis=1)  # log_baseline=held-constant log_diagonal=local-rule
    reward = R - 0.3 * logp
    return dot(d, sum(pi * reward, axis=1))
def gradient(x):
    pi, q = softmax(x / tau, axis=1), softmax(x, axis=1)
    g = d[:, None] * (R - 0.3 * log(q))
    first = pi * (g - {"baseline": 0, "diagonal": pi * g}.get(mistake, sum(pi * g, axis=1, keepdims=True))) / tau
    h = -0.3 * d[:, None] * pi
    second = h - q * {"log_baseline": 0, "log_diagonal": h}.get(mistake, sum(h, axis=1, keepdims=True))
    return second if mistake == "score" else first + second
