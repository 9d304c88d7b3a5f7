kind: game
radius: 1.3
homes: {count: 4, layout: spiral, centre: [4, 4], radius: 2}
edges: [[0, 1], [1, 2], [2, 3]]
penalty: {rule: quadratic, start: 1}
engagement: {centres: [[2, 6], [6, 3]], allocation: [3, 2], spread: 1.1, score: [3, 0.2, 4], tradeoff: 0.1, sight: 5}
beliefs: {mean: [3, 2], deviation: 1, nodes: 16}
