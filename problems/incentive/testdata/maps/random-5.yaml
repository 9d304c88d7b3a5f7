# The types of five-types.yaml, with the walls, sinks, sensors and paid cells drawn at random.
kind: incentive
temperature: 0.1
observations: 20
samples: 200
grid:
  map: |
    ..........
    ...S..L#.#
    .L...#..L.
    #..#......
    .#.....#.L
    ...HL....#
    ....H...#.
    .###.#L...
    #.#L..#...
    ..HH......
  sinks: [H, L]
  detection: 0.95
  sensors: |
    37715172.8
    6724.88335
    4397229478
    3282428163
    3693161.85
    2913687117
    12277899.8
    .281346845
    7476315257
    9681155171
types:
  - {name: r1, discount: 0.9, slip: 0.05, rewards: {L: 1, H: 2, default: -0.5}}
  - {name: r2, discount: 0.9, slip: 0.2, rewards: {L: 1, H: 2, default: -2}}
  - {name: r3, discount: 0.9, slip: 0.05, rewards: {L: 0.1, H: 4, default: 0}}
  - {name: r4, discount: 0.9, slip: 0.15, rewards: {L: 1, H: 1, default: -1}}
  - {name: r5, discount: 0.9, slip: 0, rewards: {L: 1, H: 1, default: -0.1}}
payments:
  - {cell: [[4, 3], [3, 8], [2, 2], [0, 6], [1, 4], [7, 8], [1, 3], [6, 1], [0, 9], [3, 2], [1, 2], [6, 7], [9, 8], [1, 8], [1, 1], [5, 8], [0, 0], [6, 2], [8, 4], [9, 9]], action: all}
cost: {l1: 0.1}
