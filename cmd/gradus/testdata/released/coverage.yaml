kind: game
radius: 1.3
box: {min: 0, max: [8, 8]}
homes: {count: 5, layout: random, centre: [4, 4], radius: 2}
edges: spanning-tree
penalty: {rule: augmented, start: 0.2}
coverage:
  centres: [[2, 6], [6, 3]]
  allocation: [4, 6]
  spread: 1.1
  score: [3, 0.2, 4]
  tradeoff: 1.5
  informants: {count: 12, spread: 2, radius: 1.5, trust: 0.65}
steps: 4
learning: {policy: thompson, move: gradient, loss: 0.2, dropout: 0.1, rejoin: 0.5, curvature: 6, theta: fixed, reference: 20}
