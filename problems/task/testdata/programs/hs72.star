# Hock-Schittkowski 72. Published optimum 727.67936.
start = [1.0, 1.0, 1.0, 1.0]
lower = 0.001
upper = [400000.0, 300000.0, 200000.0, 100000.0]

def objective(x):
    return 1+x[0]+x[1]+x[2]+x[3]

def constraints(x):
    return [
        -(.0401-4/x[0]-2.25/x[1]-1/x[2]-.25/x[3]),
        -(.010085-.16/x[0]-.36/x[1]-.64/x[2]-.64/x[3]),
    ]
