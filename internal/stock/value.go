package stock

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/tensor"
)

// A Value is a matrix that remembers the call that made it. It must not be changed once it is used.
type Value struct {
	Data       []float64 // row-major
	Rows, Cols int
	Err        error // of the first call that failed on the way to this value, which then has no data

	args []*Value
	// pullBack returns the gradients of Σ cotangent·Data in the arguments at the wanted positions.
	pullBack func(cotangent []float64, wanted []int) ([]*Value, error)
	dense    *tensor.Dense
}

// Matrix returns a value that holds data, without copying it.
func Matrix(data []float64, rows, cols int) *Value {
	if rows < 1 || cols < 1 || len(data) != rows*cols {
		return &Value{Err: fmt.Errorf("%d values do not fill a %d×%d matrix", len(data), rows, cols)}
	}
	return &Value{Data: data, Rows: rows, Cols: cols}
}

// Column returns a matrix of one column that holds data, without copying it.
func Column(data []float64) *Value { return Matrix(data, len(data), 1) }

// Tabulate returns the matrix with the given entries.
func Tabulate(rows, cols int, entry func(r, c int) float64) *Value {
	data := make([]float64, 0, rows*cols)
	for r := range rows {
		for c := range cols {
			data = append(data, entry(r, c))
		}
	}
	return Matrix(data, rows, cols)
}

// Indicator returns the matrix that is 1 where holds is true and 0 elsewhere.
func Indicator(rows, cols int, holds func(r, c int) bool) *Value {
	return Tabulate(rows, cols, func(r, c int) float64 {
		if holds(r, c) {
			return 1
		}
		return 0
	})
}

// At returns one entry.
func (v *Value) At(r, c int) float64 { return v.Data[r*v.Cols+c] }

// Reshape returns the same entries in another shape. It happens between graphs, where it is safe.
func (v *Value) Reshape(rows, cols int) *Value {
	if v.Err != nil {
		return v
	}
	reshaped := Matrix(v.Data, rows, cols)
	reshaped.args = []*Value{v}
	reshaped.pullBack = func(cotangent []float64, _ []int) ([]*Value, error) { return []*Value{Column(cotangent)}, nil }
	return reshaped
}

// tensor returns the value as gorgonia gets it, with each axis of length 1 stored twice.
func (v *Value) tensor() *tensor.Dense {
	if v.dense == nil {
		data, rows, cols := v.Data, stored(v.Rows), stored(v.Cols)
		if len(data) != rows*cols {
			data = Tabulate(rows, cols, func(r, c int) float64 { return v.At(r%v.Rows, c%v.Cols) }).Data
		}
		v.dense = tensor.New(tensor.WithShape(rows, cols), tensor.WithBacking(data))
	}
	return v.dense
}

// Finite reports whether no number is NaN or infinite.
func Finite(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}

// Gradient returns the gradient in x of Σ weights·y, by the chain rule over the recorded calls.
func Gradient(y *Value, weights []float64, x *Value) ([]float64, error) {
	if y.Err != nil {
		return nil, y.Err
	}
	if len(weights) != len(y.Data) {
		return nil, fmt.Errorf("%d weights for %d values", len(weights), len(y.Data))
	}
	calls, dependsOnX := callsBetween(x, y)
	cotangents := map[*Value][]float64{x: make([]float64, len(x.Data))}
	cotangents[y] = slices.Clone(weights)
	for _, call := range slices.Backward(calls) {
		var wanted []int
		for i, arg := range call.args {
			if dependsOnX[arg] {
				wanted = append(wanted, i)
			}
		}
		parts, err := call.pullBack(cotangents[call], wanted)
		if err != nil {
			return nil, err
		}
		delete(cotangents, call)
		for k, i := range wanted {
			if sum, ok := cotangents[call.args[i]]; ok {
				floats.Add(sum, parts[k].Data)
			} else {
				cotangents[call.args[i]] = parts[k].Data
			}
		}
	}
	return cotangents[x], nil
}

// callsBetween returns the values that lead from x to y, each after its arguments, and without x.
func callsBetween(x, y *Value) (calls []*Value, dependsOnX map[*Value]bool) {
	dependsOnX = map[*Value]bool{x: true}
	var visit func(v *Value) bool
	visit = func(v *Value) bool {
		depends, seen := dependsOnX[v]
		if seen {
			return depends
		}
		for _, arg := range v.args {
			depends = visit(arg) || depends
		}
		if dependsOnX[v] = depends; depends {
			calls = append(calls, v)
		}
		return depends
	}
	visit(y)
	return calls, dependsOnX
}

const (
	// epsilon is the spacing of float64 at 1. An entry has settled once it moves by less, relative to itself.
	epsilon = 0x1p-52

	// negligible is the share of its first error that an iteration keeps at most. Rounding can leave an
	// entry flickering for ever, so the sweeps also end once the contraction has come this far. It is far
	// below epsilon so that entries much smaller than the largest are right too.
	negligible = 1e-40
)

var errOverflow = errors.New("the values of a fixed point overflow: scale the rewards down")

// Sweeps returns the most sweeps that FixedPoint takes with a given modulus.
func Sweeps(modulus float64) float64 { return 2 + math.Log(negligible)/math.Log(modulus) }

// FixedPoint returns the column z with z = sweep(z), by iteration from zero. The sweep must be a
// contraction in the maximum norm, with a modulus below 1. It may use values from outside.
//
// The derivative is that of the implicit function theorem: with J the Jacobian of one sweep at z, a
// cotangent g becomes g + Jᵀg + (Jᵀ)²g + …, and then passes through that sweep to the outside values.
// Each product with Jᵀ is a gradient by gorgonia.
func FixedPoint(sweep func(z *Value) *Value, length int, modulus float64) *Value {
	z := Column(make([]float64, length))
	next := sweep(z)
	for done := 1.0; ; done++ {
		if next.Err != nil {
			return next
		}
		if !Finite(next.Data) {
			return &Value{Err: errOverflow}
		}
		if done >= Sweeps(modulus) || settled(floats.SubTo(make([]float64, length), next.Data, z.Data), next.Data) {
			break
		}
		z = Column(next.Data)
		next = sweep(z)
	}
	solution := Column(next.Data)
	solution.args = []*Value{next}
	solution.pullBack = func(cotangent []float64, _ []int) ([]*Value, error) {
		sum, err := neumannSeries(func(term []float64) ([]float64, error) { return Gradient(next, term, z) }, cotangent)
		return []*Value{Column(sum)}, err
	}
	return solution
}

// neumannSeries returns g + Ag + A²g + …, for a contraction A. It ends when every entry of a term is
// lost beside the earlier terms at that entry. Terms shrink geometrically, so at the latest that is when
// they reach the smallest normal number, below which rounding could keep them from shrinking.
func neumannSeries(apply func([]float64) ([]float64, error), g []float64) (sum []float64, err error) {
	const smallestNormal = 0x1p-1022
	sum = make([]float64, len(g))
	magnitude := slices.Repeat([]float64{smallestNormal / epsilon}, len(g))
	for term := g; !settled(term, magnitude); {
		if !Finite(term) {
			return nil, errors.New("the derivative of a fixed point is NaN or infinite")
		}
		for i, t := range term {
			sum[i] += t
			magnitude[i] += math.Abs(t)
		}
		if term, err = apply(term); err != nil {
			return nil, err
		}
	}
	return sum, nil
}

// settled reports whether each change is within the rounding of its own entry.
func settled(changes, entries []float64) bool {
	for i, change := range changes {
		if !(math.Abs(change) <= epsilon*math.Abs(entries[i])) {
			return false
		}
	}
	return true
}
