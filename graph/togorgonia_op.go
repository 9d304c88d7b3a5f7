package graph

import (
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"slices"
	"sync/atomic"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A gorgoniaOp is the op of one node in a user's gorgonia graph.
type gorgoniaOp struct {
	name  string
	shape Shape
	// compute returns fresh memory each time, because gorgonia's later ops may overwrite it in place.
	compute func(inputs [][]float64) ([]float64, error)
	// differentiate is nil for an op that is itself part of a gradient.
	differentiate func(args gorgonia.Nodes, cotangent *gorgonia.Node) (gorgonia.Nodes, error)

	id       uint64 // tells the op apart from all others, since gorgonia merges ops that hash alike
	argTypes []hm.Type
}

var (
	_ gorgonia.SDOp = (*gorgoniaOp)(nil)

	gorgoniaOpCount atomic.Uint64
)

// apply adds the op's node to the graph of its arguments.
func (op *gorgoniaOp) apply(args ...*gorgonia.Node) (*gorgonia.Node, error) {
	op.id = gorgoniaOpCount.Add(1)
	for _, arg := range args {
		op.argTypes = append(op.argTypes, arg.Type())
	}
	node, err := gorgonia.ApplyOp(op, args...)
	if err != nil {
		return nil, err
	}
	collides := func(other *gorgonia.Node) bool { return other != node && other.Hashcode() == node.Hashcode() }
	if node.Op() != gorgonia.Op(op) || slices.ContainsFunc(node.Graph().AllNodes(), collides) {
		return nil, errors.New("the node's hash collides with another's, and gorgonia would merge them: build the graph again")
	}
	return node, nil
}

func (op *gorgoniaOp) String() string        { return op.name }
func (op *gorgoniaOp) Arity() int            { return len(op.argTypes) }
func (op *gorgoniaOp) ReturnsPtr() bool      { return false }
func (op *gorgoniaOp) CallsExtern() bool     { return false }
func (op *gorgoniaOp) OverwritesInput() int  { return -1 }
func (op *gorgoniaOp) WriteHash(h hash.Hash) { fmt.Fprintf(h, "gradus %d", op.id) }

func (op *gorgoniaOp) Hashcode() uint32 {
	h := fnv.New32a()
	op.WriteHash(h)
	return h.Sum32()
}

// Type returns a fresh type each time, since gorgonia recycles the one that it is given.
func (op *gorgoniaOp) Type() hm.Type {
	var result hm.Type = tensor.Float64
	if len(op.shape) > 0 {
		result = gorgonia.TensorType{Dims: len(op.shape), Of: tensor.Float64}
	}
	return hm.NewFnType(append(slices.Clone(op.argTypes), result)...)
}

func (op *gorgoniaOp) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return tensor.Shape(op.shape).Clone(), nil
}

// Do lets no panic out: on the tape machine's own goroutine, one would end the process.
func (op *gorgoniaOp) Do(values ...gorgonia.Value) (result gorgonia.Value, err error) {
	err = recovered(func() (err error) {
		inputs := make([][]float64, len(values))
		for i, v := range values {
			if inputs[i], err = rowMajor(v); err != nil {
				return fmt.Errorf("argument %d: %w", i+1, err)
			}
		}
		data, err := op.compute(inputs)
		switch {
		case err != nil:
			return err
		case len(op.shape) == 0:
			result = gorgonia.NewF64(data[0])
		default:
			result = tensor.New(tensor.WithShape(op.shape...), tensor.WithBacking(data))
		}
		return nil
	})
	return result, err
}

// rowMajor returns the elements of a value, which may be a view or transposed. They may share its memory.
func rowMajor(v gorgonia.Value) ([]float64, error) {
	switch v := v.(type) {
	case *gorgonia.F64:
		return []float64{float64(*v)}, nil
	case *tensor.Dense:
		if isPlain := v.DataOrder().IsRowMajor() && !v.RequiresIterator(); isPlain && v.Dtype() == tensor.Float64 {
			return v.Float64s(), nil
		}
		return FromTensor(v).Value()
	}
	return nil, fmt.Errorf("a %T is neither a float64 nor a dense tensor", v)
}

func (op *gorgoniaOp) DiffWRT(args int) []bool { return slices.Repeat([]bool{true}, args) }

func (op *gorgoniaOp) SymDiff(args gorgonia.Nodes, _, cotangent *gorgonia.Node) (gradients gorgonia.Nodes, err error) {
	if op.differentiate == nil {
		return nil, errors.New("a node from ToGorgonia has no second derivative in gorgonia: take it with graph.Grad, and pass that to ToGorgonia")
	}
	err = recovered(func() (err error) {
		gradients, err = op.differentiate(args, cotangent)
		return err
	})
	return gradients, err
}
