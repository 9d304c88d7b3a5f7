# Firms compete only within their own region, of which there are ten.
n = 2000
players = [1] * n
lower = 0
region = arange(n) % 10

def costs(x):
    return x * (x / 2 - 4 - region + 10 * segment_sum(x, region, 10)[region] / n)
