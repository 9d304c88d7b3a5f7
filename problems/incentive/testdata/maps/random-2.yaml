# The types of five-types.yaml, with the walls, sinks, sensors and paid cells drawn at random.
kind: incentive
temperature: 0.1
observations: 20
samples: 200
grid:
  map: |
    .#.....#..
    .........#
    .H...#..#.
    .L.....L#.
    ..H..LH..#
    ....#.L..#
    ....#.L.L#
    ..H..S#..#
    .....#L#..
    .#........
  sinks: [H, L]
  detection: 0.95
  sensors: |
    8652612939
    6253291683
    .163377153
    8653983596
    6165556155
    9667386948
    2797951833
    14339.7246
    .529159539
    3742169748
types:
  - {name: r1, discount: 0.9, slip: 0.05, rewards: {L: 1, H: 2, default: -0.5}}
  - {name: r2, discount: 0.9, slip: 0.2, rewards: {L: 1, H: 2, default: -2}}
  - {name: r3, discount: 0.9, slip: 0.05, rewards: {L: 0.1, H: 4, default: 0}}
  - {name: r4, discount: 0.9, slip: 0.15, rewards: {L: 1, H: 1, default: -1}}
  - {name: r5, discount: 0.9, slip: 0, rewards: {L: 1, H: 1, default: -0.1}}
payments:
  - {cell: [[6, 5], [6, 7], [2, 4], [4, 3], [5, 1], [8, 9], [4, 1], [7, 4], [0, 3], [5, 3], [8, 3], [2, 3], [4, 0], [8, 2], [2, 2], [1, 1], [3, 9], [0, 2], [0, 9], [5, 7]], action: all}
cost: {l1: 0.1}
