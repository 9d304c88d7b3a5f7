// Package game states generalized Nash games as graphs, and finds their equilibria.
//
// A Game puts agents on a network. Each picks a vector, earns a Payoff that depends on its
// neighbours' actions and on a parameter θ, and must stay within a radius of each
// neighbour. This is the setting of Pokou and Le Cadre, "Decentralized Learning of
// Belief-Dependent Generalized Nash Equilibria under Partial Observability" (AAMAS 2026),
// whose equation numbers the comments use. Agents maximise.
//
// A General game has any cost for each player and any constraints, shared or a player's own.
// Players minimise.
//
// Both give their pseudo-gradient, say whether they have a potential, and solve for a
// variational equilibrium with its multipliers. The subpackages hold the data of network
// games (model), gradients derived by hand (analytic), beliefs about θ (belief), and the
// decentralised dynamics (learn).
package game
