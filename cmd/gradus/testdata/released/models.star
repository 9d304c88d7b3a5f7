start = [0.3, -0.2, 0.5]
discount = 0.9
moves = load("tables/transitions.npy")

def constraints(x):
    root = fixed_point(lambda z, p: 0.5 * cos(z) + p, zeros(3), x, max_steps = 1000, tolerance = 1e-13)
    last, partial = scan(lambda carry, v: (tanh(carry + v), carry * v), 0.1, x, reverse = True)
    decayed = scan(lambda carry, _: 0.5 * sin(carry), x, None, length = 4)
    q = soft_bellman(moves, loadtxt("tables/model.npz:rewards") + x[:, None], discount, 0.5)
    likelihoods = operator_product(softmax(moves[0] + x, axis = 1), [[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]], softmax(x), [[0, 1, 1], [1]])
    return [root, last, partial, decayed, q, likelihoods]

def objective(x):
    return sum([sum(part) for part in constraints(x)])
