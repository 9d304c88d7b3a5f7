def objective(joint, policies, payments, prior):
    return -sum(joint * joint / sum(joint, axis = 0)) + 0.1 * dot(prior, policies[:, 0, 1]) + 0.01 * sum(payments ** 2)
