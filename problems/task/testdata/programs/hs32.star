# Hock-Schittkowski 32. Published optimum 1.
start = [0.1, 0.7, 0.2]
lower = 0

def objective(x):
    return (x[0]+3*x[1]+x[2])**2+4*(x[0]-x[1])**2

def constraints(x):
    return [
        -(6*x[1]+4*x[2]-x[0]**3-3),
    ]

def equalities(x):
    return [
        1-x[0]-x[1]-x[2],
    ]
