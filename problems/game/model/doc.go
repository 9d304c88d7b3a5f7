// Package model holds the data of games on networks: who is linked to whom, where
// agents start and may go, how constraints are penalised, and the parameters of the
// payoffs that ship. It takes no derivative of a payoff, so that the graph route in
// package game and the hand-derived route in package analytic share nothing but data.
//
// A Stage is a game without its payoffs. An agent's home is the action that it starts from. An arc
// is an edge as one of its two ends sees it. Views are what each agent knows when it values its
// action. The paper, whose equations the comments cite, is that of Pokou and Le Cadre.
//
// Tables are flat and row-major: the actions of N agents in d dimensions are N·d
// numbers, and agent n owns those from n·d.
package model
