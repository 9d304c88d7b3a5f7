# A Kalman filter's likelihood recovers the dynamics and the noise of a damped oscillator.
#
# Two sensors see the state, which is a position and a velocity. `gradus solve kalman --errors`
# gives each estimate with its standard error.
planted = {"stiffness": 2.0, "damping": 0.3, "log_kick": log(0.2), "log_noise": log(0.5)}
steps = 1000
dt = 0.25
sensors = array([[1.0, 0.0], [0.5, 1.0]])

def dynamics(x):
    return expm(dt * array([[0, 1], [-x["stiffness"], -x["damping"]]]))

def simulate(x):
    a, kicks = dynamics(x), exp(x["log_kick"]) * normal((steps, 2))
    states = scan(lambda z, kick: (a @ z + kick, z), normal(2), kicks)[1]
    return states @ sensors.T + exp(x["log_noise"]) * normal((steps, 2))

readings = simulate(planted)
start = {"stiffness": 1.0, "damping": 1.0, "log_kick": 0.0, "log_noise": 0.0}

# The negative log-likelihood, up to a constant. m and p are the state's mean and covariance.
def objective(x):
    a, q, r = dynamics(x), exp(2 * x["log_kick"]) * eye(2), exp(2 * x["log_noise"]) * eye(2)

    def step(state, y):
        m, p = state
        s, miss = sensors @ p @ sensors.T + r, y - sensors @ m
        gain = solve(s, sensors @ p).T
        m, p = m + gain @ miss, p - gain @ s @ gain.T
        return (a @ m, a @ p @ a.T + q), 0.5 * (miss @ solve(s, miss) + slogdet(s)[1])

    return sum(scan(step, (zeros(2), eye(2)), readings)[1])
