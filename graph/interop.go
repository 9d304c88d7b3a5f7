package graph

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/tensor"
)

// FromMatrix returns a constant that holds a copy of m. A mat.Vector gives one axis.
func FromMatrix(m mat.Matrix) *Expr {
	var dense mat.Dense
	if err := recovered(func() error { dense.CloneFrom(m); return nil }); err != nil {
		return Errorf("FromMatrix: the matrix is nil or empty")
	}
	raw := dense.RawMatrix()
	if _, ok := m.(mat.Vector); ok {
		return Const(raw.Data)
	}
	return Const(raw.Data, raw.Rows, raw.Cols)
}

// FromTensor returns a constant that holds a copy of t, which may be a view or transposed.
func FromTensor(t *tensor.Dense) *Expr {
	switch {
	case t == nil || t.Dtype() != tensor.Float64:
		return Errorf("FromTensor needs a tensor of float64")
	case t.Dims() == 0:
		return Scalar(t.Float64s()[0])
	}
	shape := Shape(t.Shape())
	data, at := make([]float64, shape.Size()), make([]int, len(shape))
	for k := range data {
		for axis, rest := len(shape)-1, k; axis >= 0; axis-- {
			at[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		v, err := t.At(at...)
		if err != nil {
			return Errorf("FromTensor: %w", err)
		}
		data[k] = v.(float64)
	}
	return Const(data, shape...)
}

// Matrix copies flat data of this shape, such as a program's result, into a matrix. A vector becomes
// a column.
func (s Shape) Matrix(data []float64) (*mat.Dense, error) {
	if len(s) > 2 || !s.holds(data) {
		return nil, fmt.Errorf("%d values of shape %v are not a matrix", len(data), s)
	}
	dims := append(slices.Clone(s), 1, 1)
	return mat.NewDense(dims[0], dims[1], slices.Clone(data)), nil
}

// Tensor copies flat data of this shape into a tensor.
func (s Shape) Tensor(data []float64) (*tensor.Dense, error) {
	switch {
	case !s.holds(data):
		return nil, fmt.Errorf("%d values of shape %v are not a tensor", len(data), s)
	case len(s) == 0:
		return tensor.New(tensor.FromScalar(data[0])), nil
	}
	return tensor.New(tensor.WithShape(s...), tensor.WithBacking(slices.Clone(data))), nil
}

func (s Shape) holds(data []float64) bool {
	return s.check() == nil && len(data) > 0 && len(data) == s.Size()
}
