# Each item of parts appears in the result as a constraint, and in the gradient through the objective.
start = [[0.3, 0.7, 1.2], [1.9, 0.4, 0.8]]

def parts(x):
    a, b = x[0], x[-1]
    elementwise = [exp, log, log2, log10, log1p, sqrt, square, abs, sign, sin, cos, tan, tanh, sigmoid, softplus, stop_gradient]
    pairwise = [pow, maximum, minimum, xlogy, logaddexp, greater, less, equal, greater_equal, less_equal, not_equal]
    reductions = [sum, mean, prod, max, min, var, std, logsumexp, norm]
    return [f(a[1]) for f in elementwise] + [sum(f(a, b)) for f in pairwise] + [f(x, axis = 1) for f in reductions] + [
        clip(a, 0.5, 1), where(greater(a, b), a, -b), sum(x, 0, True), mean(x, axis = (0, 1), keepdims = True), norm(a, 1),
        logical_and(less(a, 1), less(b, 1)), logical_or(less(a, 0.5), less(b, 0.5)),
        softmax(x), log_softmax(x, axis = 0), cumsum(a), diff(x, axis = 1), roll(a, 1),
        dot(a, b), matmul(x, a), x @ x.T, trace(outer(a, b)), diag(x[:, :2]),
        array([a[0], 2]), stack([a, b], axis = 1)[2], concatenate([a, b])[2:4], reshape(x, (3, 2))[1], x.reshape(-1)[::4],
        ravel(transpose(x))[1], expand_dims(a, 0)[0, 1], broadcast_to(a, (2, 3))[1, 2], a[:, newaxis][1], x[..., 0], a[[2, 0]],
        a[arange(3) > 0], a * shape(x)[0] + x.size - x.ndim / len(a),
        a + zeros(3) + ones(3) * full(3, 2.5) + zeros_like(a) - ones_like(a) + eye(3)[1] + linspace(0, 1, 3),
        a[0] * (floor(2.5) + ceil(2.5) + round(2.6) + 7 // 2 + 7 % 4 + pi + e), minimum(a[0], inf),
    ]

def constraints(x):
    return parts(x)

def objective(x):
    return sum([sum(part) / (k + 1) for k, part in enumerate(parts(x))])
