players = [1, 2]
lower = 0

def cost(i, x):
    own = x[:1] if i == 0 else x[1:]
    return dot(own, own) - sum(own) * (10 - i - sum(x))

def constraints(x):
    return [x[0] + x[1] + 2 * x[2] - 4]
