# Six agents on a ring learn a common drift θ, in a game whose equilibrium is
# known in closed form.
kind: game
radius: 6
homes: [[2, 0], [1, 2], [-1, 2], [-2, 0], [-1, -2], [1, -2]]
edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 0]]
quadratic:
  theta: [2, -1]
  gain: [1, 2, 3, 1, 2, 3]
  anchor: 1
  coupling: 0.5
  noise: 1
steps: 200
