package script

import (
	"math"
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
)

// A kind is what NumPy calls the kind of a dtype. Every element is stored as a float64, but its kind
// decides what some operations mean: booleans select where integers are positions, add as "or", and
// an integer repeats a list where a float scales it.
//
// The kinds are in order from the widest, so that a tensor holds floats unless it says otherwise.
type kind int

const (
	floating kind = iota
	integer
	boolean
)

// maxExactInteger is the size from which a float64 no longer holds every whole number.
const maxExactInteger = 1 << 53

// promote returns the narrowest kind that holds both a and b.
func promote(a, b kind) kind { return min(a, b) }

// A kindRule gives the kind of a function's result from the promoted kind of its operands.
type kindRule func(operands kind) kind

// numbers is the rule of functions such as exp and mean.
func numbers(kind) kind { return floating }

// truths is the rule of comparisons.
func truths(kind) kind { return boolean }

// promoted is the rule of functions such as reshape and maximum.
func promoted(operands kind) kind { return operands }

// counted is the rule of functions such as sum, which take booleans as the integers 0 and 1.
func counted(operands kind) kind { return promote(operands, integer) }

// setKind gives a new tensor its kind. Integers have no −0. Known values that are not all whole stay
// floats, as after a negative power.
func (t *tensor) setKind(k kind) {
	if k == integer && slices.ContainsFunc(t.data, func(v float64) bool { return !isWhole(v) }) {
		k = floating
	}
	if t.kind = k; k == floating {
		return
	}
	for i, v := range t.data {
		if v == 0 {
			t.data[i] = 0
		}
	}
}

func isWhole(v float64) bool { return v == math.Trunc(v) }

// orIfBoolean makes a sum of booleans true wherever it is not zero, since NumPy adds them as "or".
func (c *call) orIfBoolean(sum *graph.Expr) *graph.Expr {
	if c.operands == boolean {
		return not(not(sum))
	}
	return sum
}

// boolAsInt returns True and False as 1 and 0, which they are in Python but not in Starlark.
func boolAsInt(v starlark.Value) starlark.Value {
	if b, ok := v.(starlark.Bool); ok {
		return starlark.MakeInt(int(indicator(bool(b))))
	}
	return v
}

func isBool(v starlark.Value) bool {
	_, ok := v.(starlark.Bool)
	return ok
}

func isInt(v starlark.Value) bool {
	_, ok := v.(starlark.Int)
	return ok
}

func isNaN(v starlark.Value) bool {
	f, ok := v.(starlark.Float)
	return ok && math.IsNaN(float64(f))
}
