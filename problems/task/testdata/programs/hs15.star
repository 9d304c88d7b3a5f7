# Hock-Schittkowski 15. Published optimum 306.5.
start = [-2.0, 1.0]
upper = [0.5, inf]

def objective(x):
    return 100*(x[1]-x[0]**2)**2+(1-x[0])**2

def constraints(x):
    return [
        -(x[0]*x[1]-1),
        -(x[0]+x[1]**2),
    ]
