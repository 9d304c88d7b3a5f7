package stock

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A Node is a matrix in the graph of a [Function]. Elementwise methods broadcast axes of length 1.
// A mistake in a method panics, and the Function returns it as an error.
type Node struct {
	Rows, Cols int
	graph      *builder
	node       *gorgonia.Node
}

// A builder adds nodes to one gorgonia graph.
type builder struct {
	*gorgonia.ExprGraph
	salt   int // part of every input's name, and so of every node's hash
	inputs int
	filled map[filling]Node
}

// A filling is a matrix with one value throughout.
type filling struct {
	value      float64
	rows, cols int
}

// stored returns the length at which an axis is stored.
func stored(length int) int { return max(length, 2) }

func (b *builder) input(rows, cols int) Node {
	b.inputs++
	name := fmt.Sprintf("input %d of graph %d", b.inputs, b.salt)
	node := gorgonia.NewMatrix(b.ExprGraph, tensor.Float64, gorgonia.WithShape(stored(rows), stored(cols)), gorgonia.WithName(name))
	return Node{rows, cols, b, node}
}

// Const returns a constant in the graph of a.
func (a Node) Const(v *Value) Node {
	c := a.graph.input(v.Rows, v.Cols)
	if err := gorgonia.Let(c.node, v.tensor()); err != nil {
		panic(err)
	}
	return c
}

func (a Node) fill(value float64, rows, cols int) Node {
	key := filling{value, rows, cols}
	if _, ok := a.graph.filled[key]; !ok {
		a.graph.filled[key] = a.Const(Matrix(slices.Repeat([]float64{value}, rows*cols), rows, cols))
	}
	return a.graph.filled[key]
}

// Filled returns a constant of a's shape with one value throughout.
func (a Node) Filled(value float64) Node { return a.fill(value, a.Rows, a.Cols) }

// storedProduct multiplies the matrices as they are stored, so it counts an inner axis of length 1 twice.
func storedProduct(a, b Node) Node {
	if a.Cols != b.Rows {
		panic(fmt.Errorf("cannot multiply %d×%d by %d×%d", a.Rows, a.Cols, b.Rows, b.Cols))
	}
	return Node{a.Rows, b.Cols, a.graph, gorgonia.Must(gorgonia.Mul(a.node, b.node))}
}

// MatMul returns the matrix product ab.
func (a Node) MatMul(b Node) Node {
	if a.Cols == 1 {
		return storedProduct(a, b).Scale(0.5)
	}
	return storedProduct(a, b)
}

// RowSums returns a column that holds the sum of each row.
func (a Node) RowSums() Node { return a.MatMul(a.fill(1, a.Cols, 1)) }

// Sum returns the sum of all entries, as a 1×1 matrix.
func (a Node) Sum() Node { return a.fill(1, 1, a.Rows).MatMul(a).RowSums() }

// broadcast repeats a's axes of length 1, by averaging their two stored copies.
func (a Node) broadcast(rows, cols int) Node {
	if a.Rows != rows {
		a = storedProduct(a.fill(0.5, rows, 1), a)
	}
	if a.Cols != cols {
		a = storedProduct(a, a.fill(0.5, 1, cols))
	}
	return a
}

func (a Node) binary(op func(a, b *gorgonia.Node) (*gorgonia.Node, error), b Node) Node {
	rows, cols := max(a.Rows, b.Rows), max(a.Cols, b.Cols)
	return Node{rows, cols, a.graph, gorgonia.Must(op(a.broadcast(rows, cols).node, b.broadcast(rows, cols).node))}
}

func (a Node) unary(op func(a *gorgonia.Node) (*gorgonia.Node, error)) Node {
	a.node = gorgonia.Must(op(a.node))
	return a
}

// Add returns a + b.
func (a Node) Add(b Node) Node { return a.binary(gorgonia.Add, b) }

// Sub returns a − b.
func (a Node) Sub(b Node) Node { return a.binary(gorgonia.Sub, b) }

// Mul returns the elementwise product.
func (a Node) Mul(b Node) Node { return a.binary(gorgonia.HadamardProd, b) }

// Div returns the elementwise quotient.
func (a Node) Div(b Node) Node { return a.binary(gorgonia.HadamardDiv, b) }

// Greater returns 1 where a > b and 0 elsewhere. No derivative passes through it.
func (a Node) Greater(b Node) Node {
	return a.binary(func(a, b *gorgonia.Node) (*gorgonia.Node, error) { return gorgonia.Gt(a, b, true) }, b)
}

// Above is Greater with a number.
func (a Node) Above(c float64) Node { return a.Greater(a.Filled(c)) }

// Not returns 1 − a, the opposite of a comparison.
func (a Node) Not() Node { return a.Filled(1).Sub(a) }

// Scale returns c·a.
func (a Node) Scale(c float64) Node { return a.Mul(a.Filled(c)) }

// Shift returns a + c.
func (a Node) Shift(c float64) Node { return a.Add(a.Filled(c)) }

// Square returns the square of each entry.
func (a Node) Square() Node { return a.unary(gorgonia.Square) }

// Sqrt returns the square root of each entry.
func (a Node) Sqrt() Node { return a.unary(gorgonia.Sqrt) }

// Exp returns the exponential of each entry.
func (a Node) Exp() Node { return a.unary(gorgonia.Exp) }

// Log returns the natural logarithm of each entry.
func (a Node) Log() Node { return a.unary(gorgonia.Log) }

// PositivePart returns max(a, 0).
func (a Node) PositivePart() Node { return a.Mul(a.Above(0)) }

// Softplus returns log(1 + exp(a)), as max(a, 0) + log(1 + exp(−|a|)), which cannot overflow.
func (a Node) Softplus() Node {
	positive := a.PositivePart()
	small := a.Sub(positive.Scale(2)).Exp()
	// Scaling by 1 keeps gorgonia from rewriting Log1p(Exp(·)) as its own Softplus, which clamps.
	return positive.Add(small.Scale(1).unary(gorgonia.Log1p))
}
