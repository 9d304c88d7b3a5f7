mistake = ""
E = 0.3 * uniform((3, 3))
start = 0.3 * normal(3)
def clearing(tax):
    def excess(p):
        demand = exp(-p - tax + E @ p)  # cross=transposed
        return demand - p
    return root(excess, ones(3))  # incidence=held-constant step=not-implicit
def objective(tax):
    return dot(tax + 1, clearing(tax)**2)
def gradient(tax):
    p = clearing(tax)
    J = p[:, None] * ((E.T if mistake == "cross" else E) - eye(3)) - eye(3)
    g = 2 * (tax + 1) * p
    u = {"incidence": 0 * g, "step": -g}.get(mistake, solve(J.T, g))
    return p**2 + u * p
