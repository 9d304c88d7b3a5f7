package graph

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// ToGorgonia adds e to a gorgonia graph as one node, in which each variable vars[i] takes the value of
// the node args[i]. The node has e's shape. It runs on gorgonia's TapeMachine, and gorgonia.Grad
// differentiates it once, by e's own derivative.
//
// Each argument is of float64 and has the shape of its variable, apart from axes of length 1. A failure
// of e when it runs, including a NaN or infinite result, is returned by the machine's RunAll.
func ToGorgonia(e *Expr, vars []*Expr, args ...*gorgonia.Node) (node *gorgonia.Node, err error) {
	err = recovered(func() error {
		program, err := Compile(vars, []*Expr{e})
		if err != nil {
			return err
		}
		if err := checkGorgoniaArgs(e, vars, args); err != nil {
			return err
		}
		vars := slices.Clone(vars)
		op := &gorgoniaOp{name: e.String(), shape: e.Shape(), compute: runJoined(program)}
		op.differentiate = func(args gorgonia.Nodes, cotangent *gorgonia.Node) (gorgonia.Nodes, error) {
			return gorgoniaGradients(e, vars, args, cotangent)
		}
		node, err = op.apply(args...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("ToGorgonia: %w", err)
	}
	return node, nil
}

func checkGorgoniaArgs(e *Expr, vars []*Expr, args gorgonia.Nodes) error {
	switch {
	case len(vars) == 0:
		return errors.New("a variable is needed, to tie the node to a graph")
	case len(args) != len(vars):
		return fmt.Errorf("%d nodes for %d variables", len(args), len(vars))
	case e.Size() == 0:
		return fmt.Errorf("%v has no elements, and gorgonia has no empty tensors", e)
	}
	squeezed := func(shape []int) []int { return slices.DeleteFunc(shape, func(length int) bool { return length == 1 }) }
	for i, arg := range args {
		switch {
		case arg == nil:
			return fmt.Errorf("the node for variable %v is nil", vars[i])
		case arg.Dtype() != tensor.Float64:
			return fmt.Errorf("the node for variable %v is of %v, not float64", vars[i], arg.Dtype())
		case !slices.Equal(squeezed(arg.Shape()), squeezed(vars[i].Shape())):
			return fmt.Errorf("the node for variable %v has shape %v", vars[i], Shape(arg.Shape()))
		}
	}
	return nil
}

// gorgoniaGradients returns a node for the gradient in each argument. A gorgonia op has one result, so
// one node computes all the gradients, end to end, and each of the others copies its part.
func gorgoniaGradients(e *Expr, vars []*Expr, args gorgonia.Nodes, cotangent *gorgonia.Node) (gorgonia.Nodes, error) {
	weights := Var("cotangent", e.Shape()...)
	gradients, size := VJP([]*Expr{e}, []*Expr{weights}, vars), 0
	for i, gradient := range gradients {
		if err := gradient.Err(); err != nil {
			return nil, fmt.Errorf("%w; if variable %v needs no gradient, pass it through ops.StopGradient", err, vars[i])
		}
		size += gradient.Size()
	}
	program, err := Compile(append(slices.Clip(vars), weights), gradients)
	if err != nil {
		return nil, err
	}
	backward := &gorgoniaOp{name: "gradients of " + e.String(), shape: Shape{size}, compute: runJoined(program)}
	joined, err := backward.apply(append(slices.Clip(args), cotangent)...)
	if err != nil {
		return nil, err
	}
	nodes, offset := make(gorgonia.Nodes, len(args)), 0
	for i, arg := range args {
		first, end := offset, offset+vars[i].Size()
		part := &gorgoniaOp{name: "gradient in " + vars[i].String(), shape: Shape(arg.Shape())}
		part.compute = func(inputs [][]float64) ([]float64, error) { return slices.Clone(inputs[0][first:end]), nil }
		if nodes[i], err = part.apply(joined); err != nil {
			return nil, err
		}
		offset = end
	}
	return nodes, nil
}

// runJoined returns a function that runs a program and copies its results end to end. Calls take turns,
// since copies of a gorgonia graph share their ops.
func runJoined(program *Program) func(inputs [][]float64) ([]float64, error) {
	var turn sync.Mutex
	return func(inputs [][]float64) ([]float64, error) {
		turn.Lock()
		defer turn.Unlock()
		results, err := program.Run(inputs...)
		return slices.Concat(results...), err
	}
}
