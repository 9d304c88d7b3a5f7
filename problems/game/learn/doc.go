// Package learn runs Algorithm 1 of Pokou and Le Cadre: agents on a network learn the
// parameter θ of their payoffs while they move towards an equilibrium.
//
// The method is decentralised primal-dual gradient ascent, with Thompson sampling or another
// bandit policy in place of the unknown θ. Agent n has the action xₙ and the payoff fₙ. Each edge
// has the constraint g = ‖xₙ − xₘ‖ − ρ ≤ 0, a multiplier λ, and a penalty that depends on both.
// In each step t, with the step size d = (1 + t/20)^−0.6, every active agent
//
//  1. picks a guess θ̂ from its belief, by its Policy;
//  2. moves by d·(∇ₙfₙ(θ̂) − Σₘ pₙₘuₙₘ)/(Curvature + 2Σₘ κₙₘ) and projects onto its region, where
//     p is the derivative of the edge's penalty in g, u is the unit vector from the neighbour to
//     the agent, and κ bounds the curvature of that penalty;
//  3. updates each edge's multiplier, λ ← max(0, λ + 2d·g), with g from before the move;
//  4. observes a signal, sends its neighbours one piece of it, and updates its belief.
//
// An agent holds nothing but its own state, so a change k edges away takes at least k steps
// to reach it. With K entries in θ, a step costs O(neighbours + K) for each agent.
// Equation and section numbers in this package are the paper's.
//
// Settings can replace these step sizes by the α(t) and β(t) of section 4, and can make messages late,
// agents slow and edges fail.
//
// Run plays once. Assess compares a run with that of agents that know θ, and Study repeats that over
// seeds. A World usually comes from package game, which supplies the gradients.
//
// One update rule is run in three ways. Run keeps all agents side by side, so that their gradients are
// taken at once. PlayPart keeps some of them, and reaches the others through a Transport. An Agent is
// a single one, with messages that its caller carries.
package learn
