kind: game
radius: 2
homes: [[0, 0], [1, 2], [3, 1]]
edges: spanning-tree
steps: 3
learning: {reference: 0}
payoff:
  theta: [2, -1]
  noise: 1
  script: |
    def own(x, theta, home):
        return sum(theta * x - (x - home) ** 2, axis = 1)

    def pair(x, y, theta, radius, agent, neighbour):
        return -0.1 * (1 + agent + 2 * neighbour) * sum((x - y) ** 2, axis = 1) / radius
