# Five types on a random 10 by 10 map, after the larger example in the incentive paper's public code.
kind: incentive
temperature: 0.1
observations: 20
samples: 200
grid:
  map: |
    .#...H..#.
    #.##......
    .......#..
    ...L.#..L.
    ...#.L#..H
    #H.L......
    .LL.#H#...
    ##..L.S#..
    .##......#
    ..#....L.#
  sinks: [H, L]
  detection: 0.95
  sensors: |
    2576578623
    8864564436
    5959377561
    9478411171
    6.9988811.
    3544293988
    2233976824
    25453175.9
    73.3516212
    .264312749
types:
  - {name: r1, discount: 0.9, slip: 0.05, rewards: {L: 1, H: 2, default: -0.5}}
  - {name: r2, discount: 0.9, slip: 0.2, rewards: {L: 1, H: 2, default: -2}}
  - {name: r3, discount: 0.9, slip: 0.05, rewards: {L: 0.1, H: 4, default: 0}}
  - {name: r4, discount: 0.9, slip: 0.15, rewards: {L: 1, H: 1, default: -1}}
  - {name: r5, discount: 0.9, slip: 0, rewards: {L: 1, H: 1, default: -0.1}}
payments:
  - {cell: [[0, 0], [9, 7], [7, 8], [5, 2], [3, 8], [5, 1], [1, 1], [3, 0], [3, 4], [3, 7], [2, 3], [6, 9], [1, 6], [1, 5], [4, 9], [7, 6], [1, 8], [2, 4], [4, 2], [8, 6]], action: all}
cost: {l1: 0.1}
