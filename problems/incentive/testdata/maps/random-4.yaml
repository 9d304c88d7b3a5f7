# The types of five-types.yaml, with the walls, sinks, sensors and paid cells drawn at random.
kind: incentive
temperature: 0.1
observations: 20
samples: 200
grid:
  map: |
    .....L....
    L.#......#
    ..........
    L.........
    ....#S##..
    H#...##...
    H...#..H.#
    .#.L##..L.
    .L.#...#..
    ..#.HL....
  sinks: [H, L]
  detection: 0.95
  sensors: |
    9226716.46
    521.742479
    55.333.456
    8392897358
    1324489351
    7929238811
    8812721318
    8.66.38243
    41219254.1
    9184516752
types:
  - {name: r1, discount: 0.9, slip: 0.05, rewards: {L: 1, H: 2, default: -0.5}}
  - {name: r2, discount: 0.9, slip: 0.2, rewards: {L: 1, H: 2, default: -2}}
  - {name: r3, discount: 0.9, slip: 0.05, rewards: {L: 0.1, H: 4, default: 0}}
  - {name: r4, discount: 0.9, slip: 0.15, rewards: {L: 1, H: 1, default: -1}}
  - {name: r5, discount: 0.9, slip: 0, rewards: {L: 1, H: 1, default: -0.1}}
payments:
  - {cell: [[0, 3], [4, 8], [7, 6], [3, 6], [6, 8], [4, 9], [8, 5], [5, 4], [6, 5], [7, 2], [1, 6], [0, 6], [2, 1], [2, 3], [3, 4], [7, 9], [4, 5], [4, 1], [7, 7], [3, 3]], action: all}
cost: {l1: 0.1}
