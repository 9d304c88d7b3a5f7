package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
)

// Simplex is the set x ≥ 0, Σx = Total. A Total of zero means 1.
type Simplex struct {
	Total float64
}

// Project implements [Set].
func (s Simplex) Project(x []float64) error { return checkAndProject(s, x) }

func (s Simplex) budget() Budget { return Budget{Total: cmp.Or(s.Total, 1)} }

func (s Simplex) check(n int) error {
	if n == 0 {
		return errors.New("the simplex is empty: it needs at least one variable")
	}
	if !isFinite(s.Total) || s.Total < 0 {
		return fmt.Errorf("the simplex is empty: its total %g must be positive and finite", s.Total)
	}
	return nil
}

func (s Simplex) project(x []float64) { s.budget().spendAll(x) }

func (s Simplex) addFace(f *face, offset int, _, p []float64) { s.budget().addSpentFace(f, offset, p) }

func (s Simplex) bounds(i int) (lower, upper float64) { return s.budget().bounds(i) }

func (s Simplex) section(x []float64, from, to int) (Set, error) {
	if own := floats.Sum(x[from:to]); own > 0 {
		return Simplex{own}, nil
	}
	return Budget{}, nil
}

// Budget is the set 0 ≤ x ≤ Caps, Σx ≤ Total. Caps is read like a bound of a [Box].
type Budget struct {
	Caps  []float64
	Total float64
}

// Project implements [Set].
func (b Budget) Project(x []float64) error { return checkAndProject(b, x) }

func (b Budget) check(n int) error {
	if !broadcasts(b.Caps, n) {
		return fmt.Errorf("the budget has %d caps for %d variables: give none, one or one each", len(b.Caps), n)
	}
	if i := slices.IndexFunc(b.Caps, func(c float64) bool { return !(c >= 0) }); i >= 0 {
		return fmt.Errorf("the budget is empty: cap %d is %g and must be at least 0", i, b.Caps[i])
	}
	if !(b.Total >= 0) {
		return fmt.Errorf("the budget is empty: its total %g must be at least 0", b.Total)
	}
	return nil
}

func (b Budget) cap(i int) float64 { return element(b.Caps, i, math.Inf(1)) }

func (b Budget) box() Box { return Box{[]float64{0}, b.Caps} }

// spent returns Σ clamp(x − τ, 0, caps), which falls piecewise linearly in τ.
func (b Budget) spent(x []float64, tau float64) (sum float64) {
	for i, v := range x {
		sum += min(max(v-tau, 0), b.cap(i))
	}
	return sum
}

func (b Budget) project(x []float64) {
	if b.spent(x, 0) > b.Total {
		b.spendAll(x)
	} else {
		b.box().project(x)
	}
}

// spendAll sets x to clamp(x − τ, 0, caps) for the τ that spends the total. It sorts the knots of
// the piecewise linear function spent, and finds the piece that holds τ by bisection.
func (b Budget) spendAll(x []float64) {
	knots := slices.Clone(x)
	for i, v := range x {
		if isFinite(b.cap(i)) {
			knots = append(knots, v-b.cap(i))
		}
	}
	slices.Sort(knots)
	knot := knots[sort.Search(len(knots)-1, func(k int) bool { return b.spent(x, knots[k]) <= b.Total })]

	// τ lies below this knot, where the variables between their bounds share what is left.
	sharing := 0.0
	for i, v := range x {
		betweenBounds := v == knot || v > knot && v-b.cap(i) < knot
		if b.cap(i) > 0 && betweenBounds {
			sharing++
		}
	}
	share := (b.Total - b.spent(x, knot)) / max(sharing, 1)
	for i, v := range x {
		x[i] = min(max(v-knot+share, 0), b.cap(i))
	}
}

func (b Budget) addFace(f *face, offset int, z, p []float64) {
	if b.spent(z, 0) > b.Total {
		b.addSpentFace(f, offset, p)
	} else {
		b.box().addFace(f, offset, z, p)
	}
}

// addSpentFace records the face of a point p that spends the total.
func (b Budget) addSpentFace(f *face, offset int, p []float64) {
	normal := f.normal[offset : offset+len(p)]
	for i, v := range p {
		if v == 0 || v == b.cap(i) {
			f.fixed = append(f.fixed, offset+i)
		} else {
			normal[i] = 1
		}
	}
	if normalize(normal) {
		f.active = append(f.active, activeConstraint{from: offset, to: offset + len(p)})
	}
}

func (b Budget) bounds(i int) (lower, upper float64) { return 0, min(b.cap(i), b.Total) }

func (b Budget) section(x []float64, from, to int) (Set, error) {
	return Budget{elements(b.Caps, from, to), max(0, b.Total-floats.Sum(x[:from])-floats.Sum(x[to:]))}, nil
}
