# Hock-Schittkowski 111. Published optimum -47.76109086.
start = [-2.3, -2.3, -2.3, -2.3, -2.3, -2.3, -2.3, -2.3, -2.3, -2.3]
lower = -100
upper = 100
c = array([-6.089, -17.164, -34.054, -5.914, -24.721, -14.986, -24.1, -10.708, -26.662, -22.179])

def objective(x):
    return sum(exp(x)*(c+x-log(sum(exp(x)))))

def equalities(x):
    return [
        exp(x[0])+2*exp(x[1])+2*exp(x[2])+exp(x[5])+exp(x[9])-2,
        exp(x[3])+2*exp(x[4])+exp(x[5])+exp(x[6])-1,
        exp(x[2])+exp(x[6])+exp(x[7])+2*exp(x[8])+exp(x[9])-1,
    ]
