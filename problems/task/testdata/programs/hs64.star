# Hock-Schittkowski 64. Published optimum 6299.842428.
start = [1.0, 1.0, 1.0]
lower = 1e-05

def objective(x):
    return 5*x[0]+50000/x[0]+20*x[1]+72000/x[1]+10*x[2]+144000/x[2]

def constraints(x):
    return [
        -(1-4/x[0]-32/x[1]-120/x[2]),
    ]
