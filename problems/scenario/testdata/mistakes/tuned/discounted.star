mistake = ""
T = 5
gamma = 0.8
A = 0.6 * normal((4, 4))
s0 = normal(4)
start = normal(4)
def objective(x):
    s, total = s0, 0
    for t in range(T):
        s = A @ s + sin(x)  # longer=horizon shorter=horizon untransposed=transposed myopic=held-constant
        total += gamma**t * sum(s**2)
    return total
def gradient(x):
    steps = T + {"longer": 1, "shorter": -1}.get(mistake, 0)
    states = [s0]
    for t in range(steps):
        states.append(A @ states[-1] + sin(x))
    costate, total = zeros(4), zeros(4)
    for t in range(steps - 1, -1, -1):
        carried = {"untransposed": A, "myopic": 0 * A}.get(mistake, A.T) @ costate
        costate = carried + 2 * gamma**t * states[t + 1]
        total = total + costate * cos(x)
    return total
