# The toll on the bridge of Braess's road network that minimises the total travel time, with
# the drivers in Wardrop's equilibrium.
#
# Drivers go from node 0 to node 3, and each takes a route that is cheapest in time plus toll.
# Their flows on the links then minimise Beckmann's potential. The best toll is 20.
demand = 4

tail = array([0, 0, 1, 2, 1])
head = array([1, 2, 3, 3, 2])
free_time = array([0, 50, 50, 0, 10])   # a link takes free_time + slope * flow
slope = array([10, 1, 1, 10, 1])
tolled = array([0, 0, 0, 0, 1])

start = [10.0]
lower = 0

def imbalance(flow):   # at each node
    return segment_sum(flow, tail, 4) - segment_sum(flow, head, 4) - demand * array([1, 0, 0, -1])

def objective(toll):
    def potential(flow):
        return sum((free_time + toll * tolled) * flow + 0.5 * slope * flow ** 2)

    flow = minimize(potential, zeros(5), lower = 0, equalities = imbalance)
    return sum(flow * (free_time + slope * flow))
