# The rescue robots again, paid so that the leader's best guess of their type is
# seldom wrong. The objective is a script.
kind: incentive
temperature: 0.1
policy_temperature: 1
observations: 8
grid:
  map: |
    S...FA
    ....FF
    .....#
    .#....
    ......
    .....B
  sinks: [A, B]
  sensors: |
    ...33.
    11133.
    11133.
    .22444
    .22444
    .22...
  detection: 0.9
types:
  - {name: armoured, prior: 0.5, discount: 0.9, slip: 0.05, rewards: {A: 0.1, B: 0.1, F: -0.1}}
  - {name: fragile, prior: 0.5, discount: 0.9, slip: 0.1, rewards: {A: 0.1, B: 0.1, F: -20}}
payments:
  - {cell: [0, 5], action: north, start: 1}
cost: {l1: 0.05}
objective: |            # or the name of a .star file
  def objective(joint):
      # Given a sequence, the guess is wrong for every type but the likeliest.
      return sum(sum(joint, axis = 0) - max(joint, axis = 0))
