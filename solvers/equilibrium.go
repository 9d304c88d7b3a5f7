package solvers

// A GameMethod takes the steps of [Equilibrium].
type GameMethod int
