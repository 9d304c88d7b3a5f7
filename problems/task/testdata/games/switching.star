# Internet switching, after Facchinei and Kanzow's A.1. The capacity binds all but the first user.
players = [1] * 10
start = 0.1
lower = [0.3] + [0.01] * 9
upper = [0.5] + [inf] * 9

def costs(x):
    return -x / sum(x) * (1 - sum(x))

def player_constraints(i, x):
    return [sum(x) - 1] if i > 0 else []
