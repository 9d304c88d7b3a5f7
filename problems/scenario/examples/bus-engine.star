# Rust's bus-engine model, estimated by maximum likelihood from simulated records at a
# discount of 0.9999.
#
# Each month a manager keeps a bus's engine (action 0) at a cost that grows with its mileage,
# or replaces it (action 1). The mileage then rises by 0, 1 or 2 bins. x holds the cost of an
# engine, the running cost at the last bin, and the chances of a rise by 0 and by 1.
planted = array([10, 0.25, 0.35, 0.6])
bins = 90
buses = 500
months = 200
mileage = arange(bins)

def rises(x):
    return stack([x[2], x[3], 1 - x[2] - x[3]])

def log_policy(x):   # Sparse transitions: the four arrays broadcast to [state][action][rise].
    state, action = mileage[:, None, None], arange(2)[:, None]
    moves = {"state": state, "action": action, "probability": rises(x),
             "next": minimum(state * (1 - action) + arange(3), bins - 1)}
    rewards = stack([-x[1] * mileage / bins, -x[0] * ones(bins)], axis = 1)
    return log_softmax(soft_bellman(moves, rewards, discount = 0.9999, temperature = 1), axis = 1)

def simulate():   # counts the choices in each bin, and the rises
    replaces, below = exp(log_policy(planted))[:, 1], cumsum(rises(planted))
    def month(state, draws):
        action = where(less(draws[0], replaces[state]), 1, 0)
        rise = sum(greater(draws[1], below[:2, None]), axis = 0)
        chosen = 1.0 * equal(mileage[:, None], state) @ eye(2)[action]
        return minimum(state * (1 - action) + rise, bins - 1), (chosen, sum(eye(3)[rise], axis = 0))
    _, (choices, risen) = scan(month, arange(buses) % bins, uniform((months, 2, buses)))
    return sum(choices, axis = 0), sum(risen, axis = 0)

choices, risen = simulate()

start = [5, 0.1, 0.3, 0.3]
lower = [0, 0, 0.01, 0.01]

def objective(x):
    return -sum(choices * log_policy(x)) - dot(risen, log(rises(x)))
