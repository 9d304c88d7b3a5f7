# A logistic regression whose hand gradient has a mistake, for "gradus check" to name.
features = array([[1.0, 2.0, 0.5], [-1.0, 0.5, 2.0], [0.3, -1.5, 1.0], [2.0, 1.0, -1.0]])
labels = array([1, 0, 0, 1])
ridge = 0.1

start = [0.5, -0.3, 0.8]

def terms(w):   # optional: names for the parts, which a diagnosis can then use
    z = features @ w
    return {"likelihood": sum(softplus(z) - labels * z), "penalty": ridge * sum(w ** 2)}

def objective(w):
    return sum(terms(w).values())

def gradient(w):
    return features.T @ (sigmoid(features @ w) - labels)
