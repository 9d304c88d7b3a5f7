# Every key of an incentive problem on a grid.
kind: incentive
temperature: 0.4
policy_temperature: 0.5
observations: 4
samples: 0
objective: entropy
grid:
  map: |
    S.FA
    .#..
    S..B
  sinks: [A, B]
  sensors: [".aa.", "...b", ".bb."]
  detection: 0.9
types:
  - &armoured {name: armoured, prior: 0.6, discount: 0.9, slip: 0.05, rewards: {A: 0.3, B: 0.2, F: -0.1, default: -0.01}}
  - {<<: *armoured, name: fragile, prior: 0.4, slip: 0.1, rewards: {A: 0.3, B: 0.2, F: -2}}
payments:
  - {cell: [0, 1], action: east, start: 0.3, max: 1}
  - {cell: [[2, 0], [2, 1]], action: [north, 3], start: 0.1}
  - {state: 4, action: all}
cost: {l1: 0.02, l2: 0.05, expected: 0.01}
budget: 2
