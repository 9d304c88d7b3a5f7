# Each firm's cap on its two outputs tightens with the mean output of all. The game is stated firm by firm.
n = 40
players = [2] * n
start = zeros((n, 2))
lower = 0

def cost(i, x):
    return sum(x[i] * (x[i] / 2 - 5 + mean(x, axis = 0)))

def player_constraints(i, x):
    return sum(x[i]) + 0.5 * mean(x) - 3
