kind: game
radius: 1.5
homes: tables/homes.csv
edges: tables/edges.csv
ball: {centre: 0, radius: 3}
quadratic: {theta: [2, -1], gain: [1, 2, 3, 1], anchor: 1.5, coupling: 0.5, noise: 0.5}
penalty: {rule: hinge, start: 0.5}
steps: 4
learning: {policy: ucb, move: best-response, reach: 0.4, communication: false, theta: prior, reference: 0}
