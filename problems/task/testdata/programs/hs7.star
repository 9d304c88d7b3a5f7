# Hock-Schittkowski 7. Published optimum -1.732050808.
start = [2.0, 2.0]

def objective(x):
    return log(1+x[0]**2)-x[1]

def equalities(x):
    return [
        (1+x[0]**2)**2+x[1]**2-4,
    ]
