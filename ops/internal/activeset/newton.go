package activeset

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	epsilon = 0x1p-52

	// weakForce is the share of its own terms below which an entry of T counts as zero, so
	// that its bound or constraint is only just active. It allows for a solve that loses four digits.
	weakForce = 1e-12
	// acceptable is the share of its own terms that an entry of T may keep where rounding stops all progress.
	acceptable = 1e-9

	// maxSteps is far more than a regular solution needs. At a singular one each step at best halves the error, and
	// 2⁻⁴⁰ is still above rounding, so that the run does not pass for converged.
	maxSteps = 40
	// maxExchanges is the most steps that may change the active set. A run that needs more most likely cycles.
	maxExchanges = 20
)

var errNotContracting = errors.New("the Newton steps do not contract")

// A Box bounds the unknowns.
type Box struct{ Lower, Upper []float64 }

// A newton is one run of the primal-dual active-set method, which is a semismooth Newton method (Hintermüller, Ito
// and Kunisch, 2002). A step solves the linearised equations of the free unknowns. One that then crosses a bound is
// held there, and one that T pulls away from its bound is freed.
//
// A bound or a constraint that is only just active counts as inactive, so that the tests of
// regularity also cover the directions that leave it.
type newton struct {
	*System
	Box
	ctx      context.Context
	w, sides []float64

	t, step []float64
	terms   []float64 // Σⱼ |∂Tᵢ/∂wⱼ|·|wⱼ|, the size of what cancels in each entry of T
	binds   []bool    // the bound or constraint has been broken, so it stays active however weak it is
	// inside gives each variable that has just been held a place within its bounds, should T turn out to push it
	// back. Some are never reached: T is infinite or undefined there, as the slope of an entropy is.
	inside map[int]float64
}

// Refine moves w to the solution near it, within rounding, and writes the sides. The residual may stop at the
// tolerance to which w has been found. If that is zero, w is only a guess, and Refine soon gives up on a poor one.
//
// It returns a *SingularError or a *CurvatureError for a solution that is not regular, and otherwise leaves Solve ready.
func (s *System) Refine(ctx context.Context, w, sides []float64, box Box, tolerance float64) error {
	n := &newton{
		System: s, Box: box, ctx: ctx, w: w, sides: sides,
		t: make([]float64, len(w)), step: make([]float64, len(w)), terms: make([]float64, s.matrix.order), binds: make([]bool, len(w)),
		inside: map[int]float64{},
	}
	if err := n.guessSides(); err != nil {
		return err
	}
	if err := n.converge(tolerance); err != nil {
		return err
	}
	if err := n.checkLinearModel(); err != nil {
		return err
	}
	return s.checkCurvature()
}

// evaluate finds T, its Jacobian and the sizes of its terms at w.
func (n *newton) evaluate() error {
	if err := n.Operator(n.t, n.w); err != nil {
		return err
	}
	if err := n.differentiate(n.w); err != nil {
		return err
	}
	m := n.matrix
	sum := func(i int) {
		n.terms[i] = 0
		for _, k := range m.byRow[i] {
			size := 0.0
			if j := m.cols[k]; j < m.size {
				size = math.Abs(n.w[j])
			} else if j != i {
				size = n.terms[j]
			}
			if term := math.Abs(n.slopes[k]) * size; !notFinite(term) {
				n.terms[i] += term
			}
		}
	}
	for i := m.size; i < m.order; i++ {
		sum(i)
	}
	for i := range m.size {
		sum(i)
	}
	return n.ctx.Err()
}

// compliance returns about how far unknown i moves for a unit of its own entry of T.
func (n *newton) compliance(i int) float64 { return n.matrix.rowScale[i] * n.matrix.colScale[i] }

// hold puts unknown i on a bound. It would otherwise have taken a step d from where it is.
func (n *newton) hold(i int, side, d float64) {
	bound := n.Lower[i]
	if side == AtUpper {
		bound = n.Upper[i]
	}
	if gap := n.w[i] - bound; gap != 0 && i < n.Variables {
		n.inside[i] = bound + gap*math.Exp(d/gap) // the same step in log(gap), which is exact for an entropy
	}
	n.sides[i], n.w[i] = side, bound
}

// arrive evaluates at a new point, once it has brought back inside the variables that their bounds repel.
func (n *newton) arrive() error {
	defer clear(n.inside)
	if len(n.inside) > 0 {
		undefined := n.Operator(n.t, n.w) != nil
		for i, place := range n.inside {
			if undefined && notFinite(n.t[i]) || n.sides[i]*n.t[i] > 0 {
				n.sides[i], n.w[i] = Free, place
			}
		}
	}
	return n.evaluate()
}

// guessSides holds each unknown that a scaled gradient step would take past a bound.
func (n *newton) guessSides() error {
	clear(n.sides)
	if err := n.evaluate(); err != nil {
		return err
	}
	n.matrix.load(n.slopes, n.sides)
	from := slices.Clone(n.w)
	for i, t := range n.t {
		reach := (math.Abs(t) - weakForce*n.terms[i]) * n.compliance(i)
		switch {
		case n.Lower[i] == n.Upper[i], t > 0 && reach > n.w[i]-n.Lower[i]:
			n.hold(i, AtLower, 0)
		case t < 0 && reach > n.Upper[i]-n.w[i]:
			n.hold(i, AtUpper, 0)
		}
	}
	if slices.Equal(from, n.w) {
		return nil
	}
	return n.arrive()
}

// release frees the unknowns that T does not press against their bounds, and reports whether the active set has changed.
func (n *newton) release() (changed bool) {
	steep := make([]bool, n.matrix.order) // as √x is at zero, so that the unknown cannot be freed there
	for k, v := range n.slopes {
		if j := n.matrix.cols[k]; j == n.matrix.rows[k] && notFinite(v) {
			steep[j] = true
		}
	}
	for i, side := range n.sides {
		pressure, weak := -side*n.t[i], weakForce*n.terms[i]
		isVariable := i < n.Variables
		switch {
		case n.Lower[i] == n.Upper[i]: // It follows the bound against which it presses.
			n.sides[i] = -math.Copysign(1, n.t[i])
		case side == Free && steep[i] && n.w[i] == n.Lower[i]:
			n.sides[i], changed = AtLower, true
		case side == Free && steep[i] && n.w[i] == n.Upper[i]:
			n.sides[i], changed = AtUpper, true
		case side == Free:
		case pressure < -weak:
			n.sides[i], changed = Free, true
			n.binds[i] = n.binds[i] || !isVariable
		case pressure <= weak && isVariable && !n.binds[i] && !steep[i]:
			n.sides[i], changed = Free, true
		}
	}
	return changed
}

// move takes the step, holds the unknowns that it takes past their bounds, and reports whether there are any.
func (n *newton) move() (changed bool) {
	size := floats.Norm(n.w[:n.Variables], math.Inf(1))
	for i, d := range n.step {
		if n.sides[i] != Free {
			continue
		}
		to, slack := n.w[i]+d, weakForce*min(n.terms[i]*n.compliance(i), size)
		switch {
		case to < n.Lower[i]-slack:
			n.hold(i, AtLower, d)
		case to > n.Upper[i]+slack:
			n.hold(i, AtUpper, d)
		default:
			if n.w[i] = min(max(to, n.Lower[i]), n.Upper[i]); !n.isWeakMultiplier(i) {
				continue
			}
			n.hold(i, AtLower, 0)
		}
		n.binds[i], changed = n.binds[i] || i < n.Variables, true
	}
	return changed
}

// isWeakMultiplier reports whether unknown i is the multiplier of an inequality that is only just active.
func (n *newton) isWeakMultiplier(i int) bool {
	return i >= n.Variables && n.sides[i] == Free && !n.binds[i] && n.w[i]-n.Lower[i] <= weakForce*n.terms[i]*n.compliance(i)
}

// solves reports whether each free entry of T is within a share of its own terms, or within the tolerance.
func (n *newton) solves(share, tolerance float64) bool {
	for i, t := range n.t {
		if n.sides[i] == Free && !(math.Abs(t) <= max(share*n.terms[i], tolerance)) {
			return false
		}
	}
	return true
}

// length returns the largest magnitude among the variables' entries of v, in scaled units.
func (n *newton) length(v []float64) (length float64) {
	for i, scale := range n.matrix.colScale[:n.Variables] {
		if n.sides[i] == Free {
			length = max(length, math.Abs(v[i])/scale)
		}
	}
	return length
}

// converge takes steps until rounding stops them. It leaves the matrix set at w, and in step the one that it did not take.
func (n *newton) converge(tolerance float64) error {
	const (
		roundingUlps = 8   // in evaluating an entry of T
		stalled      = 0.9 // the ratio of two steps; at a root of multiplicity k it is 1 − 1/k
	)
	first, previous, exchanges, changed := 0.0, math.Inf(1), 0, false
	for range maxSteps {
		if n.release() || changed {
			previous, exchanges = math.Inf(1), exchanges+1
		}
		if err := n.matrix.set(n.ctx, n.slopes, n.sides); err != nil {
			return err
		}
		clear(n.step)
		if n.solves(roundingUlps*epsilon, 0) && !n.hasWeakMultiplier() {
			return nil
		}
		if err := n.Solve(n.ctx, n.step, n.t, false); err != nil {
			return err
		}
		floats.Scale(-1, n.step)
		length := n.length(n.step)
		first = max(first, length)
		atRounding := !math.IsInf(previous, 0) && (length >= stalled*previous || length <= epsilon*first)
		switch {
		case atRounding && n.solves(acceptable, tolerance):
			return nil
		case exchanges > maxExchanges, atRounding && tolerance == 0:
			return errNotContracting
		}
		previous, changed = length, n.move()
		if err := n.arrive(); err != nil {
			return err
		}
	}
	return &SingularError{largest(n.step[:n.Variables])}
}

func (n *newton) hasWeakMultiplier() bool {
	for i := n.Variables; i < len(n.w); i++ {
		if n.isWeakMultiplier(i) {
			return true
		}
	}
	return false
}
