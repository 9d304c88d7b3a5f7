# Maximum likelihood recovers a hidden Markov model of two states and three symbols.
#
# Row s of x holds the chance of leaving state s, and of its symbols 0 and 1. The states'
# order is not identifiable, so the start picks one.
planted = array([[0.2, 0.7, 0.2], [0.3, 0.1, 0.3]])

def log_likelihood(x, sequences):
    transitions = [[1 - x[0, 0], x[0, 0]], [x[1, 0], 1 - x[1, 0]]]
    emissions = stack([x[:, 1], x[:, 2], 1 - x[:, 1] - x[:, 2]], axis = 1)
    return operator_product(transitions, emissions, [0.5, 0.5], sequences)

# Every sequence of five symbols, as often as the planted model gives it. For your own
# data, load("sequences.csv") and weigh each by 1.
sequences = arange(3 ** 5)[:, None] // 3 ** arange(5) % 3
weights = exp(log_likelihood(planted, sequences))

start = [[0.4, 0.5, 0.3], [0.4, 0.2, 0.3]]
lower = 0.001
upper = 0.999

def objective(x):
    return -dot(weights, log_likelihood(x, sequences))

def constraints(x):
    return [x[:, 1] + x[:, 2] - 1]
