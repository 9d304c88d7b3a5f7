mistake = ""
C = 0.4 * normal((3, 3)) * (1 - eye(3))
goal = normal(3)
start = normal(3)
def play(x):
    return equilibrium(lambda i, z: z[i]**2 + z[i] * dot(C[i], z) + x[i] * z[i], [1, 1, 1])  # no_reaction=not-implicit untransposed=transposed
def objective(x):
    z = play(x)
    return sum((z - goal)**2) + dot(x, z)
def gradient(x):
    z, J = play(x), 2 * eye(3) + C
    g = 2 * (z - goal) + x
    return z - {"no_reaction": g / 2, "untransposed": solve(J, g)}.get(mistake, solve(J.T, g))
