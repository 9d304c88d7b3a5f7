// Package optest tests implementations of [graph.Op].
package optest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
)

// TestVJP marks the test as failed unless op's VJP passes a check against finite differences of its
// kernel, and the kernel writes all of its result and leaves its arguments alone. The arguments are
// constants that give the point; choose one where op is smooth. The VJP of a [graph.StatefulOp] is
// checked both with the state of its kernel and without.
func TestVJP(t gradcheck.TB, op graph.Op, args ...*graph.Expr) {
	t.Helper()
	if err := check(op, args); err != nil {
		t.Errorf("%v: %v", op, err)
	}
}

// TestMultiVJP is TestVJP for an op with several results. It checks them all together.
func TestMultiVJP(t gradcheck.TB, op graph.MultiOp, args ...*graph.Expr) {
	t.Helper()
	first := graph.ApplyMulti(op, args...)[0]
	if err := first.Err(); err != nil {
		t.Errorf("%v: %v", op, err)
		return
	}
	TestVJP(t, first.Args()[0].Op(), args...) // each result is a part of one op's vector
}

func check(op graph.Op, args []*graph.Expr) error {
	err := checkAtPoint(op, args)
	if _, stateful := op.(graph.StatefulOp); stateful && err == nil {
		if err := checkAtPoint(stateless{op}, args); err != nil {
			return fmt.Errorf("without its state: %w", err)
		}
	}
	return err
}

// stateless hides an op's StatefulKernel.
type stateless struct{ graph.Op }

func checkAtPoint(op graph.Op, args []*graph.Expr) error {
	if err := graph.Apply(op, args...).Err(); err != nil {
		return err
	}
	vars, shapes, point := make([]*graph.Expr, len(args)), make([]graph.Shape, len(args)), make([][]float64, len(args))
	settings := &gradcheck.Settings{}
	for i, a := range args {
		var err error
		if point[i], err = a.Value(); err != nil {
			return err
		}
		name := fmt.Sprintf("argument %d", i+1)
		vars[i], shapes[i] = graph.Var(name, a.Shape()...), a.Shape()
		settings.Blocks = append(settings.Blocks, gradcheck.Block{Name: name, Size: a.Size()})
	}
	y := graph.Apply(op, vars...)
	g := graph.Var("cotangent", y.Shape()...)
	forward, err := graph.Compile(vars, []*graph.Expr{y})
	if err != nil {
		return err
	}
	backward, err := graph.Compile(append(slices.Clip(vars), g), graph.VJP([]*graph.Expr{y}, []*graph.Expr{g}, vars))
	if err != nil {
		return err
	}
	if _, err := forward.Run(point...); err != nil {
		return err
	}
	if err := checkKernel(op.Kernel(shapes), y.Size(), point); err != nil {
		return err
	}

	split := func(x []float64) (parts [][]float64) {
		for _, p := range point {
			parts, x = append(parts, x[:len(p)]), x[len(p):]
		}
		return parts
	}
	var vjpErr error
	report := gradcheck.CheckVJP(func(dst, x []float64) error {
		out, err := forward.Run(split(x)...)
		copy(dst, slices.Concat(out...))
		return err
	}, y.Size(), func(dst, x, v []float64) {
		out, err := backward.Run(append(split(x), v)...)
		copy(dst, slices.Concat(out...))
		if vjpErr == nil {
			vjpErr = err
		}
	}, slices.Concat(point...), settings)
	if vjpErr == nil && report.Verdict != gradcheck.Pass {
		return errors.New(report.String())
	}
	return vjpErr
}

// checkKernel runs a kernel on a result full of NaNs, as a program's reused buffer may be.
func checkKernel(k graph.Kernel, size int, point [][]float64) error {
	dst, args := slices.Repeat([]float64{math.NaN()}, size), make([][]float64, len(point))
	for i, p := range point {
		args[i] = slices.Clone(p)
	}
	switch err := k(dst, args); {
	case err != nil:
		return err
	case slices.ContainsFunc(dst, math.IsNaN):
		return errors.New("the kernel does not overwrite all of its result")
	case !slices.EqualFunc(args, point, slices.Equal):
		return errors.New("the kernel changes its arguments")
	}
	return nil
}
