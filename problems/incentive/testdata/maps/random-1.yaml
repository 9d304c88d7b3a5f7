# The types of five-types.yaml, with the walls, sinks, sensors and paid cells drawn at random.
kind: incentive
temperature: 0.1
observations: 20
samples: 200
grid:
  map: |
    #...#.##LL
    #H.#.#..#.
    .....L..#.
    .....L.#..
    H........H
    ......H..#
    ......L...
    ....#.....
    .....L.#.S
    .....L.###
  sinks: [H, L]
  detection: 0.95
  sensors: |
    2642.52341
    1.422.1339
    741.28.173
    4613766791
    3241424671
    7222.29874
    7119289256
    751182..28
    6862264188
    8697535223
types:
  - {name: r1, discount: 0.9, slip: 0.05, rewards: {L: 1, H: 2, default: -0.5}}
  - {name: r2, discount: 0.9, slip: 0.2, rewards: {L: 1, H: 2, default: -2}}
  - {name: r3, discount: 0.9, slip: 0.05, rewards: {L: 0.1, H: 4, default: 0}}
  - {name: r4, discount: 0.9, slip: 0.15, rewards: {L: 1, H: 1, default: -1}}
  - {name: r5, discount: 0.9, slip: 0, rewards: {L: 1, H: 1, default: -0.1}}
payments:
  - {cell: [[9, 2], [3, 1], [7, 3], [1, 9], [2, 2], [1, 2], [2, 9], [5, 4], [6, 9], [4, 5], [6, 4], [6, 1], [7, 7], [6, 2], [3, 4], [4, 4], [9, 1], [5, 0], [9, 4], [1, 7]], action: all}
cost: {l1: 0.1}
