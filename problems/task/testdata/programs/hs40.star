# Hock-Schittkowski 40. Published optimum -0.25.
start = [0.8, 0.8, 0.8, 0.8]

def objective(x):
    return -x[0]*x[1]*x[2]*x[3]

def equalities(x):
    return [
        x[0]**3+x[1]**2-1,
        x[0]**2*x[3]-x[2],
        x[3]**2-x[1],
    ]
