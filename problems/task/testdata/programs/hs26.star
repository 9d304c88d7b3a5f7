# Hock-Schittkowski 26. Published optimum 0.
start = [-2.6, 2.0, 2.0]

def objective(x):
    return (x[0]-x[1])**2+(x[1]-x[2])**4

def equalities(x):
    return [
        (1+x[1]**2)*x[0]+x[2]**4-3,
    ]
