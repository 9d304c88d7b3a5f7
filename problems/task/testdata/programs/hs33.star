# Hock-Schittkowski 33. Published optimum -4.585786438.
start = [0.0, 0.0, 3.0]
lower = 0
upper = [inf, inf, 5]

def objective(x):
    return (x[0]-1)*(x[0]-2)*(x[0]-3)+x[2]

def constraints(x):
    return [
        -(x[2]**2-x[1]**2-x[0]**2),
        -(x[0]**2+x[1]**2+x[2]**2-4),
    ]
