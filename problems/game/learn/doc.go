// Package learn runs Algorithm 1 of Pokou and Le Cadre: agents on a network learn the
// parameter θ of their payoffs while they move towards an equilibrium.
//
// In each step t, with the decay d = (1 + t/20)^−0.6, every active agent
//
//  1. picks a guess θ̂ from its belief, by its Policy;
//  2. moves by d·(∇ₙfₙ(θ̂) − Σₘ pₙₘuₙₘ)/(curvature + 2Σₘ κₙₘ), where an edge pulls with the
//     force p along the unit vector u and has the stiffness κ, and projects onto its region;
//  3. updates each edge's multiplier, λ ← max(0, λ + 2d·g), with g from before the move;
//  4. observes a signal, sends its neighbours one piece of it, and updates its belief.
//
// An agent holds nothing but its own state, so a change k edges away takes at least k steps
// to reach it, and a step costs O(neighbours + K) an agent.
//
// Run plays once. Assess sets a run against agents that know θ, and Study repeats that over
// seeds. A World usually comes from package game, which supplies the gradients.
package learn
