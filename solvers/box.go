package solvers

import (
	"fmt"
	"math"
)

// Box is the set Lower ≤ x ≤ Upper. Bounds may be infinite. An empty slice
// is no bound, and a slice of one element bounds every variable alike.
type Box struct {
	Lower, Upper []float64
}

// NonNegative is the set x ≥ 0, in any dimension.
var NonNegative Set = Box{Lower: []float64{0}}

// Project implements [Set].
func (b Box) Project(x []float64) error { return checkAndProject(b, x) }

func (b Box) check(n int) error {
	if !broadcasts(b.Lower, n) || !broadcasts(b.Upper, n) {
		return fmt.Errorf("the box has %d lower and %d upper bounds for %d variables: give none, one or one each", len(b.Lower), len(b.Upper), n)
	}
	for i := range n {
		if lower, upper := b.bounds(i); !(lower <= upper) || math.IsInf(lower, 1) || math.IsInf(upper, -1) {
			return fmt.Errorf("the box is empty: no x[%d] lies between the lower bound %g and the upper bound %g", i, lower, upper)
		}
	}
	return nil
}

func (b Box) project(x []float64) {
	if len(b.Lower)+len(b.Upper) == 0 {
		return
	}
	for i, v := range x {
		if lower, upper := b.bounds(i); v <= lower {
			x[i] = lower
		} else if v > upper {
			x[i] = upper
		}
	}
}

func (b Box) addFace(f *face, offset int, z, p []float64) {
	for i := range z {
		if z[i] != p[i] {
			f.fixed = append(f.fixed, offset+i)
		}
	}
}

func (b Box) bounds(i int) (lower, upper float64) {
	return element(b.Lower, i, math.Inf(-1)), element(b.Upper, i, math.Inf(1))
}

func (b Box) section(_ []float64, from, to int) (Set, error) {
	return Box{elements(b.Lower, from, to), elements(b.Upper, from, to)}, nil
}

// broadcasts reports whether v gives no value, one for all n variables, or one each.
func broadcasts(v []float64, n int) bool { return len(v) <= 1 || len(v) == n }

// element returns entry i of a slice that broadcasts.
func element(v []float64, i int, absent float64) float64 {
	switch len(v) {
	case 0:
		return absent
	case 1:
		return v[0]
	}
	return v[i]
}

// elements returns entries from:to of a slice that broadcasts.
func elements(v []float64, from, to int) []float64 {
	if len(v) <= 1 {
		return v
	}
	return v[from:to]
}
