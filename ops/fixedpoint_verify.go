package ops

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
)

// Where the step conserves something, the limit of the iterates' derivatives need not exist, and need not
// be the derivative of their limit. This file tests for both, so that either is an error.

const (
	// A drift counts as zero if it is within the tolerance of the terms that cancel in it, since the limit
	// is known no better. minDrift keeps that bound above rounding errors when the tolerance is very tight.
	minDrift = 1e-11

	// driftProbes is how many random sums measure the terms. One alone may be small by chance.
	driftProbes = 3

	// probeOffset is how far, relatively, a probe moves z, since the terms may all vanish at the limit.
	probeOffset = 0.01
)

// checkDrift returns an error unless Bᵀλ∞ is zero. That has to be judged in the variables and not in
// the parameters: p ← pP drifts in P, but not in the variables of a P whose rows always sum to 1. The
// drift is then a sum of terms that cancel, and their size is that of the same sum with random weights.
func (p *pathSolver) checkDrift(lambda, z []float64, variables [][]float64) error {
	pull := func(lambda, z []float64, reweigh func(k int, cotangent []float64)) ([]float64, error) {
		in := make([][]float64, 1+len(p.forward.inputs)) // the parameters stay loaded
		in[0], in[1] = lambda, z
		pulled, err := p.pullback.Run(in...)
		if err != nil {
			return nil, err
		}
		var given [][]float64
		for k := 1; k < len(pulled); k++ {
			cotangent := slices.Clone(pulled[k])
			reweigh(k, cotangent)
			given = append(given, cotangent)
		}
		out, err := p.toVariables.Run(slices.Concat(given, variables)...)
		return slices.Concat(out...), err
	}
	drift, err := pull(lambda, z, func(int, []float64) {})
	if err != nil {
		return err
	}

	rng := rand.New(rand.NewPCG(1, 0))
	weight := func() float64 { return 2*rng.Float64() - 1 }
	terms := make([]float64, len(drift))
	for range driftProbes {
		weighted, moved := slices.Clone(lambda), slices.Clone(z)
		for i := range z {
			weighted[i] *= weight()
			moved[i] *= 1 + probeOffset*weight()
		}
		probe, err := pull(weighted, moved, func(k int, cotangent []float64) {
			for i, v := range cotangent { // a drift that is nothing beside the derivative is zero too
				cotangent[i] = weight() * (math.Abs(v) + math.Abs(p.parts[k][i]))
			}
		})
		if err != nil {
			return err
		}
		for i, v := range probe {
			if math.Abs(v) > terms[i] { // which passes over NaN, from a probe outside the step's domain
				terms[i] = math.Abs(v)
			}
		}
	}
	allowed := max(minDrift, p.forward.settings.Tolerance)
	for i, d := range drift {
		if math.Abs(d) > min(allowed, probeOffset)*terms[i] {
			return fmt.Errorf("the limit has no derivative: the step conserves something here, but would not if a variable changed, "+
				"and the iterates would drift by %.3g a step for each unit of it; "+
				"make the step conserve it for all values, by normalising as in p·P/sum(p·P) and by keeping absorbing states "+
				"absorbing, or, if it only contracts very slowly, make its steps longer", d)
		}
	}
	return nil
}

// The limit is found again with each variable moved by about nudge of itself, to either side.
const (
	nudge = 1e-4

	// The slope between those two limits must match the derivative to within slopeShare of it, or to
	// within levelShare of the change that a relative nudge of the limit itself would make.
	slopeShare, levelShare = 0.1, 0.01
)

// checkSlope returns an error unless a central difference of g·z bears out the derivative. It does not if
// the step only seems to conserve something: at a guard that stops it, at a root of higher order, or where
// it only compares, as bisection does.
func (p *pathSolver) checkSlope(g, start, z []float64, params, variables [][]float64) error {
	rng := rand.New(rand.NewPCG(1, 0))
	direction := make([][]float64, len(variables))
	for k, values := range variables {
		for _, v := range values {
			direction[k] = append(direction[k], v*nudge*(0.5+rng.Float64()))
		}
	}
	var changes, predicted [2]float64 // of g·z, on each side
	for side, sign := range []float64{1, -1} {
		moved := make([][]float64, len(variables))
		for k, values := range variables {
			moved[k] = slices.Clone(values)
			kernel.Axpy(moved[k], sign, direction[k])
		}
		wanted, err := p.fromVariables.Run(moved...)
		if err != nil || slices.ContainsFunc(wanted, func(v []float64) bool { return slices.ContainsFunc(v, math.IsNaN) }) {
			return nil //nolint:nilerr // The point is on the edge of a domain, where there is no difference to take.
		}
		nudged := slices.Clone(params)
		for k, at := range p.wanted[1:] {
			nudged[at-1] = wanted[k]
			predicted[side] += weightedChange(p.parts[k+1], wanted[k], params[at-1])
		}
		if p.iterates.Solve(stepOf(p.step, nudged), start) != nil {
			return errSeemsToConserve
		}
		changes[side] = weightedChange(g, p.iterates.Z, z)
	}
	var level, largest, weight float64
	for i, v := range z {
		if size := math.Abs(g[i] * v); size <= math.MaxFloat64 {
			level, largest, weight = level+size*levelShare*nudge, max(largest, math.Abs(v)), weight+math.Abs(g[i])
		}
	}
	level += p.forward.settings.Tolerance * largest * weight // an entry near zero may be a difference of the largest
	found, derived, bend := changes[0]-changes[1], predicted[0]-predicted[1], changes[0]+changes[1]
	if math.Abs(found-derived) > slopeShare*math.Abs(derived)+math.Abs(bend)+level {
		return errSeemsToConserve
	}
	return nil
}

var errSeemsToConserve = errors.New("the step does not contract at its limit, and the limit moves otherwise than the iterates' " +
	"derivatives say: use a step that contracts there, such as Newton's with no stopping test, and start it from stop_gradient of this limit")

// weightedChange returns Σ weights·(after − before), in which equal infinities have not changed.
func weightedChange(weights, after, before []float64) (total float64) {
	for i, w := range weights {
		if w != 0 && after[i] != before[i] {
			total += w * (after[i] - before[i])
		}
	}
	return total
}

// withOuterVariables takes exprs in which the inputs of a loop's body have just been replaced by at.
// Each fixedPointAdjoint among them was to judge its drift in those inputs, and is rebuilt to judge it
// in the variables below at.
func withOuterVariables(exprs, at []*graph.Expr) []*graph.Expr {
	for _, e := range varyingBelow(exprs, at) {
		a, ok := e.Op().(*fixedPointAdjoint)
		if !ok {
			continue
		}
		args := e.Args()
		own, replaced := args[:len(args)-len(a.variables)], args[len(args)-len(a.variables):]
		if slices.ContainsFunc(replaced, func(e *graph.Expr) bool { return !isVariable(e) }) {
			outer := *a
			outer.params = graph.Substitute(a.params, a.variables, replaced)
			outer.variables = variablesOf(outer.params)
			rebuilt := graph.Apply(&outer, slices.Concat(own, outer.variables)...)
			return withOuterVariables(graph.Substitute(exprs, []*graph.Expr{e}, []*graph.Expr{rebuilt}), at)
		}
	}
	return exprs
}

// variablesOf returns the variables on which exprs depend.
func variablesOf(exprs []*graph.Expr) []*graph.Expr {
	return slices.DeleteFunc(varyingBelow(exprs, nil), func(e *graph.Expr) bool { return !isVariable(e) })
}

func isVariable(e *graph.Expr) bool { return e.Err() == nil && e.Op() == nil && !e.IsConst() }

// varyingBelow lists exprs and what they are built from, but for constants and what lies at or below stop.
func varyingBelow(exprs, stop []*graph.Expr) (found []*graph.Expr) {
	seen := map[*graph.Expr]bool{}
	for _, e := range stop {
		seen[e] = true
	}
	for pending := slices.Clone(exprs); len(pending) > 0; {
		e := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if !seen[e] && !e.IsConst() {
			seen[e], found = true, append(found, e)
			pending = append(pending, e.Args()...)
		}
	}
	return found
}
