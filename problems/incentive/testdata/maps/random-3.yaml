# The types of five-types.yaml, with the walls, sinks, sensors and paid cells drawn at random.
kind: incentive
temperature: 0.1
observations: 20
samples: 200
grid:
  map: |
    .L.#..#.H.
    ..##L.#...
    ...L.#....
    ...L.....#
    .LLS.#..#.
    .......H..
    ...#......
    .....#...H
    #...H..#..
    ...L##..#.
  sinks: [H, L]
  detection: 0.95
  sensors: |
    287957453.
    5699775878
    37573583.2
    6813198634
    3.2.292581
    3488525515
    86.4161463
    2383933374
    3341769793
    963331.196
types:
  - {name: r1, discount: 0.9, slip: 0.05, rewards: {L: 1, H: 2, default: -0.5}}
  - {name: r2, discount: 0.9, slip: 0.2, rewards: {L: 1, H: 2, default: -2}}
  - {name: r3, discount: 0.9, slip: 0.05, rewards: {L: 0.1, H: 4, default: 0}}
  - {name: r4, discount: 0.9, slip: 0.15, rewards: {L: 1, H: 1, default: -1}}
  - {name: r5, discount: 0.9, slip: 0, rewards: {L: 1, H: 1, default: -0.1}}
payments:
  - {cell: [[0, 7], [1, 1], [9, 2], [4, 0], [7, 0], [9, 6], [5, 3], [1, 9], [8, 1], [1, 7], [6, 4], [5, 2], [7, 3], [0, 5], [1, 8], [7, 6], [5, 9], [9, 0], [9, 7], [7, 2]], action: all}
cost: {l1: 0.1}
