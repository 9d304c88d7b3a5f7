mistake = ""
players = [2, 2, 2]
prize = 2 + uniform(2)
start = 0.5 + uniform(6)
def costs(x):
    effort = x.reshape(3, 2)
    strength = sqrt(effort)  # no_root=local-rule
    everyone = sum(strength, axis=0)  # small_player=held-constant
    return sum(effort**2, axis=1) - (strength / everyone) @ prize
def gradient(x):
    e = x.reshape(3, 2)
    s, total = sqrt(e), sum(sqrt(e), axis=0)
    gain = prize * (1 / total - (0 if mistake == "small_player" else s / total**2))
    return (2 * e - gain * (1 if mistake == "no_root" else 0.5 / s)).reshape(-1)
