mistake = ""
players = [1, 1, 1, 1]
unit = 1 + uniform(4)
start = 1 + uniform(4)
def cost(i, x):
    supply = sum(x)
    price = 20 * exp(-supply / 4)  # price_taker=held-constant no_exp=local-rule
    return unit[i] * x[i]**2 - price * x[i]
def gradient(x):
    price = 20 * exp(-sum(x) / 4)
    slope = {"price_taker": 0, "no_exp": -5}.get(mistake, -price / 4)
    return 2 * unit * x - price - slope * x
