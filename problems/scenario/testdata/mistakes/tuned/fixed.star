mistake = ""
W = 0.25 * normal((4, 4))
c = normal(4)
start = normal(4)
def state(x):
    return fixed_point(lambda z: 0.8 * tanh(W @ z + x), zeros(4))  # one_step=not-implicit untransposed=transposed no_tanh=local-rule
def objective(x):
    z = state(x)  # frozen=held-constant
    return sum(c * z * exp(x / 3))
def gradient(x):
    z = state(x)
    slope = 0.8 * ones(4) if mistake == "no_tanh" else 0.8 * (1 - tanh(W @ z + x)**2)
    J = slope[:, None] * W
    g = c * exp(x / 3)
    u = {"one_step": g, "frozen": 0 * g, "untransposed": solve(eye(4) - J, g)}.get(mistake, solve(eye(4) - J.T, g))
    return slope * u + g * z / 3
