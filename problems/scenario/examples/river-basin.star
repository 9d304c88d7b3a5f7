# Three firms on a river share two limits on pollution, in a classic generalized Nash game.
players = [1, 1, 1]
lower = 0

a = [0.10, 0.12, 0.15]
b = [0.01, 0.05, 0.01]
pollution = array([[3.25, 1.25, 4.125], [2.2915, 1.5625, 2.8125]])
limit = 100

def cost(i, x):
    return x[i] * (a[i] + b[i] * x[i] - 3 + 0.01 * sum(x))

def constraints(x):
    return [pollution @ x - limit]
