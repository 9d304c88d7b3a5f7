mistake = ""
E = softmax(2 * normal((3, 4)), axis=1)
mu = softmax(normal(3))
ys = [[0, 2, 1, 3, 3], [1, 1, 0, 2, 3], [3, 0, 0, 1, 2]]
start = normal((3, 3))
def objective(x):
    T = softmax(x, axis=1)  # baseline=held-constant
    scores = operator_product(T, E, mu, ys)  # first=horizon last=horizon shorter=horizon untransposed=transposed overwritten=overwritten
    return -sum(scores)
def gradient(x):
    T, dT = softmax(x, axis=1), zeros((3, 3))
    for y in ys:
        y = y[:-1] if mistake == "shorter" else y
        alpha = [mu * E[:, y[0]]]
        for o in y[1:]:
            alpha.append(alpha[-1] @ T * E[:, o])
        beta, own = ones(3) / sum(alpha[-1]), zeros((3, 3))
        for t in range(len(y) - 1, 0, -1):
            beta = beta * E[:, y[t]]
            if not (mistake == "first" and t == 1 or mistake == "last" and t == len(y) - 1):
                own = (0 if mistake == "overwritten" else own) + outer(alpha[t - 1], beta)
            beta = (T.T if mistake == "untransposed" else T) @ beta
        dT = dT - own
    return T * (dT - (0 if mistake == "baseline" else sum(T * dT, axis=1, keepdims=True)))
