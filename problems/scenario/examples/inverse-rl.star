# Maximum-entropy inverse reinforcement learning recovers a corridor's rewards from
# an expert's choices.
#
# A constant added to every reward changes no policy, so the first is held at 0.
planted = [0.0, 0.5, -1.0, 0.2, 1.0]
n = len(planted)

def move(step):   # succeeds nine times in ten
    return 0.9 * eye(n)[clip(arange(n) + step, 0, n - 1)] + 0.1 * eye(n)

def log_policy(rewards):
    q = soft_bellman([move(-1), move(+1)], rewards, discount = 0.9, temperature = 1)
    return log_softmax(q, axis = 1)

# How often the expert takes each action in each state. For your own: load("counts.csv").
counts = exp(log_policy(planted))

start = zeros(n - 1)

def objective(x):
    return -sum(counts * log_policy(concatenate([[0], x])))
