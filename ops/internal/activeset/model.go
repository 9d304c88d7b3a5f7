package activeset

import (
	"math"
	"slices"
)

// checkLinearModel finds the singular solutions that no factorisation shows, such as the root of z² − 2z + 1. Rounding
// leaves w slightly off such a root, where the slope is tiny and arbitrary, and scaling then makes it look sound.
//
// For a displacement e, each variable of a regular solution has A⁻¹·(T(w + e) − T(w)) ≈ e at some length above
// its own error. At a singular one, curvature swamps the slope for a long e and rounding does for a short one.
// A mere kink in T also fails at every length, but by no great factor, and is let through.
func (n *newton) checkLinearModel() error {
	const (
		longest, shortest = 1e-3, 1e-14 // relative to the size of w
		shortening        = 30
		maxLengths        = 30
		agrees, swamped   = 0.01, 10 // errors, relative to e
	)
	scales, direction := n.matrix.colScale, n.matrix.probe(n.Variables)
	var doubtful []int
	least := make([]float64, n.Variables) // the shortest displacement that means anything, in scaled units
	for i := range n.Variables {
		if n.sides[i] != Free {
			continue
		}
		doubtful = append(doubtful, i)
		least[i] = max(shortest*n.terms[i]*n.matrix.rowScale[i], swamped*math.Abs(n.step[i])/scales[i])
		if !math.IsInf(n.Lower[i], 0) || !math.IsInf(n.Upper[i], 0) { // Move towards the farther bound.
			direction[i] = math.Copysign(direction[i], (n.Upper[i]-n.w[i])-(n.w[i]-n.Lower[i]))
		}
	}
	h := longest * max(n.length(n.w), n.length(slices.Repeat([]float64{1}, n.Variables)))
	moved, change, isFirst := slices.Clone(n.w), make([]float64, len(n.w)), true
	for tried := 0; tried < maxLengths && len(doubtful) > 0; tried, h = tried+1, h/shortening {
		for i := range n.Variables {
			moved[i] = n.w[i] + max(h, least[i])*direction[i]*scales[i]
		}
		if n.Operator(change, moved) != nil { // The displacement has left the domain.
			continue
		}
		for i, t := range n.t {
			change[i] -= t
		}
		if err := n.Solve(n.ctx, change, change, false); err != nil {
			return err
		}
		limit := agrees
		if isFirst {
			limit, isFirst = swamped, false
		}
		doubtful = slices.DeleteFunc(doubtful, func(i int) bool {
			e := moved[i] - n.w[i]
			return e != 0 && math.Abs(change[i]-e) <= limit*math.Abs(e)
		})
		if !slices.ContainsFunc(doubtful, func(i int) bool { return h > least[i] }) {
			break
		}
	}
	if len(doubtful) > 0 && !isFirst {
		return &SingularError{doubtful[0]}
	}
	return n.ctx.Err()
}
