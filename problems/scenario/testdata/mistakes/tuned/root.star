mistake = ""
W = 0.3 * normal((3, 3))
c = normal(3)
start = normal(3)
def price(x):
    return root(lambda z: z + z**3 - W @ z - x, zeros(3))  # one_step=not-implicit untransposed=transposed sign=local-rule diagonal=local-rule
def objective(x):
    z = price(x)  # frozen=held-constant
    return dot(c + x, sin(z))
def gradient(x):
    z = price(x)
    J = diag(1 + 3 * z**2) - W
    g = (c + x) * cos(z)
    u = solve(J.T, g)
    return sin(z) + {"one_step": g, "untransposed": solve(J, g), "sign": -u, "frozen": 0 * u, "diagonal": g / diag(J)}.get(mistake, u)
