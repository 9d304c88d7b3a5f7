# The costs of three firms, fitted by maximum likelihood to their outputs in twenty markets, in
# each of which they play a Cournot game.
#
# The price is a market's size less its total output. Firm i pays unit[i] * q + rise * q² for an
# output q, up to its capacity. Small markets shut the dearest firm out, and large ones fill all.
planted = {"unit": array([1.0, 2.0, 4.0]), "rise": 0.25}
capacity = array([4.0, 3.0, 3.0])
sizes = linspace(4, 22, 20)
deviation = 0.05   # of the error with which an output is observed
errors = deviation * normal((20, 3))

def best_responses(q):   # damped, so that they settle
    others = sum(q, axis = 1, keepdims = True) - q
    best = (sizes[:, None] - planted["unit"] - others) / (2 + 2 * planted["rise"])
    return (q + clip(best, 0, capacity)) / 2

observed = fixed_point(best_responses, zeros((20, 3))) + errors

start = {"unit": [2.0, 2.0, 2.0], "rise": 0.5}
lower = 0

def objective(x):
    def play(size):
        def cost(i, q):
            return q[i] * (x["unit"][i] + x["rise"] * q[i] - (size - sum(q)))

        return equilibrium(cost, [1, 1, 1], lower = 0, upper = capacity)

    return 0.5 * sum(((vmap(play)(sizes) - observed) / deviation) ** 2)
