data = load("tables/doses.csv")
kept = data[data[:, 2] != 0]
dose, response = kept[:, 0], kept[:, 1]
ridge = 0.1
start = [1.0, 1.0]
lower = [0.3, 0]
upper = 5

def terms(x):
    return {"misfit": sum((x[0] + x[1] * dose - response) ** 2), "ridge": ridge * dot(x, x)}

def objective(x):
    return sum(terms(x).values())

def gradient(x):
    residual = x[0] + x[1] * dose - response
    return 2 * array([sum(residual), dot(residual, dose)]) + 2 * ridge * x

def constraints(x):
    return x[0] + x[1] - 2
