# Hock-Schittkowski 56. Published optimum -3.456.
start = [1.0, 1.0, 1.0, 0.50973968, 0.50973968, 0.50973968, 0.98511078]

def objective(x):
    return -x[0]*x[1]*x[2]

def equalities(x):
    return [
        x[0]-4.2*sin(x[3])**2,
        x[1]-4.2*sin(x[4])**2,
        x[2]-4.2*sin(x[5])**2,
        x[0]+2*x[1]+2*x[2]-7.2*sin(x[6])**2,
    ]
