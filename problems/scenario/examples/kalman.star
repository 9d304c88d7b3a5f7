# A Kalman filter's likelihood recovers the dynamics and the noise of a damped oscillator.
#
# x holds the stiffness, the damping, and the logarithms of the process and sensor noise. Two
# sensors see the state, which is a position and a velocity.
planted = array([2.0, 0.3, log(0.2), log(0.5)])
steps, dt = 1000, 0.25
sensors = array([[1.0, 0.0], [0.5, 1.0]])

def dynamics(x):
    return expm(dt * array([[0, 1], [-x[0], -x[1]]]))

def simulate(x):
    a = dynamics(x)
    states = scan(lambda z, kick: (a @ z + kick, z), normal(2), exp(x[2]) * normal((steps, 2)))[1]
    return states @ sensors.T + exp(x[3]) * normal((steps, 2))

readings = simulate(planted)
start = [1.0, 1.0, 0.0, 0.0]

# The negative log-likelihood, up to a constant. m and p are the state's mean and covariance.
def objective(x):
    a, q, r = dynamics(x), exp(2 * x[2]) * eye(2), exp(2 * x[3]) * eye(2)

    def step(state, y):
        m, p = state
        s, miss = sensors @ p @ sensors.T + r, y - sensors @ m
        gain = solve(s, sensors @ p).T
        m, p = m + gain @ miss, p - gain @ s @ gain.T
        return (a @ m, a @ p @ a.T + q), 0.5 * (miss @ solve(s, miss) + slogdet(s)[1])

    return sum(scan(step, (zeros(2), eye(2)), readings)[1])
