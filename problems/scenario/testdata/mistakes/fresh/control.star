mistake = ""
N = 6
A = eye(2) + 0.3 * normal((2, 2))
b = normal(2)
start = normal(N)
def objective(u):
    def advance(carry, push):
        state, spent = carry
        moved = A @ state  # costate=transposed
        state = moved + b * tanh(push)  # saturation=local-rule
        return (state, spent + dot(state, state)), None  # running=held-constant
    (state, spent), _ = scan(advance, (array([1.0, -0.5]), 0.0), u)
    terminal = 3 * sum(state**4)  # terminal=held-constant
    return log(1 + spent + terminal)
def gradient(u):
    s = [array([1.0, -0.5])]
    for t in range(N):
        s.append(A @ s[-1] + b * tanh(u[t]))
    total = 1 + sum([dot(v, v) for v in s[1:]]) + 3 * sum(s[-1]**4)
    lam, out = (0 if mistake == "terminal" else 12) * s[-1]**3, []
    for t in range(N - 1, -1, -1):
        lam = lam + (0 if mistake == "running" else 2) * s[t + 1]
        out.append(dot(lam, b) * (1 if mistake == "saturation" else 1 - tanh(u[t])**2))
        lam = (A if mistake == "costate" else A.T) @ lam
    return array(out[::-1]) / total
