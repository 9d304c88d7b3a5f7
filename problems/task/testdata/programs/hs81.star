# Hock-Schittkowski 81. Published optimum 0.0539498478.
start = [-2.0, 2.0, 2.0, -1.0, -1.0]
lower = [-2.3, -2.3, -3.2, -3.2, -3.2]
upper = [2.3, 2.3, 3.2, 3.2, 3.2]

def objective(x):
    return exp(x[0]*x[1]*x[2]*x[3]*x[4])-.5*(x[0]**3+x[1]**3+1)**2

def equalities(x):
    return [
        sum(x*x)-10,
        x[1]*x[2]-5*x[3]*x[4],
        x[0]**3+x[1]**3+1,
    ]
