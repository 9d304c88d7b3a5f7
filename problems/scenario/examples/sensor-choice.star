# Which sensors best reveal a follower's type? A budget of two is shared among six cells.
#
# A follower walks round a ring. One type is drawn to cell 2 and the other to cell 4, so
# those are the cells to watch. x is the chance that each cell's sensor reports a visit, and the
# objective is the entropy of the type given the reports, in bits.
goals = [2, 4]
cells = 6
budget = 2
steps = 3

def chain(goal):   # how a type moves, as [from][to]
    moves = array([eye(cells)[(arange(cells) + step) % cells] for step in [-1, 0, 1]])
    q = soft_bellman(moves, eye(cells)[goal], discount = 0.9, temperature = 1)
    return sum(softmax(q, axis = 1).T[:, :, None] * moves, axis = 0)

# The watch begins long after the walk, with each type in its stationary distribution.
chains = array([chain(goal) for goal in goals])
initial = array([stationary(p) for p in chains])

# A symbol is the cell that reported, or one more for silence. These are all their sequences.
symbols = cells + 1
sequences = arange(symbols ** steps)[:, None] // symbols ** arange(steps) % symbols

start = full(cells, budget / cells)
lower = 0.001
upper = 0.999

def objective(x):
    emissions = concatenate([eye(cells) * x, 1 - x[:, None]], axis = 1)
    log_joint = operator_product(chains, emissions, initial, sequences) - log(len(goals))
    log_joint = maximum(log_joint, -700)   # A sequence that skips a cell is impossible.
    return -sum(exp(log_joint) * log_softmax(log_joint, axis = 0)) / log(2)

def constraints(x):
    return [sum(x) - budget]
