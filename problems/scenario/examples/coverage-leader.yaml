# A leader with a budget pays the agents of coverage to crowd each other less,
# and closes much of the gap between their equilibrium and the best welfare.
kind: game
radius: 1.3
box: {min: [0, 0], max: [25, 25]}
homes: {count: 95, layout: random, centre: [12.5, 12.5], radius: 7}
edges: spanning-tree
coverage:
  centres:
    - [12.5, 21.5]
    - [3.940491353343619, 15.281152949374528]
    - [7.209932729367741, 5.218847050625474]
    - [17.790067270632257, 5.218847050625472]
    - [21.059508646656383, 15.281152949374524]
  allocation: [12, 15, 21, 13, 9]
  spread: 1.1
  score: [3, 0.2, 4]
  tradeoff: 1.5
leader:
  budget: 20
