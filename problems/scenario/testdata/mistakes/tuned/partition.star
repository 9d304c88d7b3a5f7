mistake = ""
F = normal((6, 3))
start = normal(3)
def objective(x):
    energy = F @ x
    logZ = logsumexp(energy)  # dropped=held-constant unnormalised=local-rule
    return energy[2] - logZ
def gradient(x):
    return F[2] - {"dropped": zeros(6), "unnormalised": exp(F @ x)}.get(mistake, softmax(F @ x)) @ F
