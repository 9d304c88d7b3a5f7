mistake = ""
users = [0, 1, 0, 2, 1, 2, 0]
items = [1, 0, 0, 1, 2, 2, 2]
ratings = normal(7)
start = {"U": normal((3, 2)), "V": normal((3, 2))}
def objective(x):
    guess = sum(x["U"][users] * x["V"][items], axis=1)  # both=overwritten users=overwritten
    return sum(softplus(guess - ratings))
def gradient(x):
    U, V = x["U"], x["V"]
    e = sigmoid(sum(U[users] * V[items], axis=1) - ratings)
    dU, dV = [zeros(2)] * 3, [zeros(2)] * 3
    for k in range(7):
        dU[users[k]] = e[k] * V[items[k]] + (0 if mistake in ("both", "users") else dU[users[k]])
        dV[items[k]] = e[k] * U[users[k]] + (0 if mistake == "both" else dV[items[k]])
    return {"U": stack(dU), "V": stack(dV)}
