# After Facchinei and Kanzow's A.3: three players with quadratic costs and constraints of their own.
players = [3, 2, 2]
lower = -10
upper = 10
A = [array([[20, 5, 3], [5, 5, -5], [3, -5, 15]]), array([[11, -1], [-1, 9]]), array([[48, 39], [39, 53]])]
B = [array([[-6, 10, 11, 20], [10, -4, -17, 9], [15, 8, -22, 21]]),
     array([[20, 1, -3, 12, 1], [10, -4, 8, 16, 21]]),
     array([[10, -2, 22, 12, 16], [9, 19, 21, -4, 20]])]
b = [array([1, -1, 1]), array([1, 0]), array([-1, 2])]

def cost(i, x):
    first, last = [0, 3, 5, 7][i:i + 2]
    own = x[first:last]
    return 0.5 * own @ A[i] @ own + own @ (B[i] @ concatenate([x[:first], x[last:]]) + b[i])

def player_constraints(i, x):
    return [[sum(x[:3]) - 20, x[0] + x[1] - x[2] - x[3] + x[6] - 5],
            [x[3] - x[4] - x[1] - x[2] + x[5] - 7],
            [x[6] - x[0] - x[2] + x[3] - 4]][i]
