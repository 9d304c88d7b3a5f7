# Rosen's normalised equilibrium: 2(1 - x[i]) is i + 1 times the multiplier, so x = (2/3, 1/3).
players = [1, 1]

def costs(x):
    return (x - 1) ** 2

def constraints(x):
    return sum(x) - 1

def player_weight(i):
    return i + 1
