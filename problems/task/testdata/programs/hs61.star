# Hock-Schittkowski 61. Published optimum -143.6461422.
start = [0.0, 0.0, 0.0]

def objective(x):
    return 4*x[0]**2+2*x[1]**2+2*x[2]**2-33*x[0]+16*x[1]-24*x[2]

def equalities(x):
    return [
        3*x[0]-2*x[1]**2-7,
        4*x[0]-x[2]**2-11,
    ]
