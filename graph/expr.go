package graph

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/limit"
)

// Shape lists the length of each axis. Elements are stored row-major, and a scalar has no axes.
type Shape []int

// Size returns the number of elements.
func (s Shape) Size() int { return fuse.Size(s) }

// String formats the shape as (2, 3).
func (s Shape) String() string {
	dims := make([]string, len(s))
	for i, d := range s {
		dims[i] = strconv.Itoa(d)
	}
	return "(" + strings.Join(dims, ", ") + ")"
}

// maxElements bounds one tensor, and each of its axes, so that positions fit in 32 bits.
const maxElements = 1<<31 - 1

func (s Shape) check() error {
	size := 1.0
	for _, d := range s {
		if d < 0 {
			return fmt.Errorf("shape %v has a negative length", s)
		}
		size *= float64(max(d, 1))
	}
	if size > maxElements {
		return fmt.Errorf("shape %v is past the limit of %d elements", s, maxElements)
	}
	return nil
}

// Expr is an immutable expression: a variable, a constant, or an op applied to other expressions.
// It is safe for concurrent use.
type Expr struct {
	op     Op
	args   []*Expr
	shape  Shape
	name   string    // of a variable
	data   []float64 // of a constant
	varies bool      // a variable lies below
	err    error
	origin
}

// Var returns a new variable. Variables are told apart by identity; the name is for messages.
func Var(name string, shape ...int) *Expr {
	if err := Shape(shape).check(); err != nil {
		return Errorf("Var: %w", err)
	}
	return &Expr{name: name, shape: slices.Clone(shape), varies: true, origin: here()}
}

// Const returns a constant holding a copy of data. With no shape given it is a vector.
func Const(data []float64, shape ...int) *Expr {
	if len(shape) == 0 {
		shape = Shape{len(data)}
	}
	if err := Shape(shape).check(); err != nil {
		return Errorf("Const: %w", err)
	}
	if Shape(shape).Size() != len(data) {
		return Errorf("Const: %d values do not fill shape %v", len(data), Shape(shape))
	}
	return &Expr{data: slices.Clone(data), shape: slices.Clone(shape), origin: here()}
}

// Scalar returns a constant with no axes.
func Scalar(v float64) *Expr { return &Expr{data: []float64{v}, origin: here()} }

// Zeros returns zeros of a shape, without storing them.
func Zeros(shape ...int) *Expr { return Apply(zeros{slices.Clone(shape)}, Scalar(0)) }

// Errorf returns an expression that carries an error. So does every expression built from it.
func Errorf(format string, args ...any) *Expr {
	return &Expr{err: fmt.Errorf(format, args...), origin: here()}
}

// Err returns the first mistake made in building e, with the place where it was made.
func (e *Expr) Err() error {
	switch {
	case e == nil || e.id == 0:
		return errors.New("an expression is nil or was not built by this package")
	case e.err == nil:
		return nil
	}
	return fmt.Errorf("%s: %w", e.where(), e.err)
}

// Shape returns a copy of the shape, which is nil if e carries an error.
func (e *Expr) Shape() Shape {
	if e == nil {
		return nil
	}
	return slices.Clone(e.shape)
}

// Size returns the number of elements.
func (e *Expr) Size() int { return e.Shape().Size() }

// Op returns the op that computes e, or nil for a variable or a constant. It fits only arguments
// with the shapes of e's.
func (e *Expr) Op() Op {
	if e == nil {
		return nil
	}
	return e.op
}

// Args returns the arguments of e's op.
func (e *Expr) Args() []*Expr {
	if e == nil {
		return nil
	}
	return slices.Clone(e.args)
}

// IsConst reports whether e depends on no variable.
func (e *Expr) IsConst() bool { return e.Err() == nil && !e.varies }

// Value evaluates an expression that depends on no variable.
func (e *Expr) Value() ([]float64, error) {
	if err := e.Err(); err != nil {
		return nil, err
	}
	if e.op == nil && !e.varies {
		return slices.Clone(e.data), nil
	}
	p, err := CompileBody(nil, []*Expr{e})
	if err != nil {
		return nil, err
	}
	out, err := p.Run()
	if err != nil {
		return nil, err
	}
	return slices.Clone(out[0]), nil
}

// String gives the name of e's op or variable, and its shape.
func (e *Expr) String() string {
	if err := e.Err(); err != nil {
		return "error: " + err.Error()
	}
	return e.label() + e.shape.String()
}

func (e *Expr) label() string {
	switch {
	case e.op != nil:
		return fmt.Sprint(e.op) // which survives a String that panics
	case e.varies:
		return e.name
	}
	return "constant"
}

func (e *Expr) isVar() bool { return e.varies && e.op == nil }

// failed returns an expression with the first error among exprs, or nil.
func failed(exprs ...*Expr) *Expr {
	for _, e := range exprs {
		if e == nil || e.id == 0 {
			return Errorf("%w", e.Err())
		}
		if e.err != nil {
			return e
		}
	}
	return nil
}

// MaxNodes is the most expressions that can be differentiated at once. A program may have ten times as
// many, to leave room for their derivatives.
const MaxNodes = 100_000

const maxProgramNodes = 10 * MaxNodes

// ErrTooLarge reports a graph past the limits that MaxNodes sets.
var ErrTooLarge = fmt.Errorf("the graph is past the limit of %d nodes: vectorise, and write loops with scan", MaxNodes)

// sorted returns the expressions below roots, each after its arguments. It does not look below
// those for which stop is true; stop may be nil.
func sorted(roots []*Expr, stop func(*Expr) bool) ([]*Expr, error) {
	var order []*Expr
	seen := map[*Expr]bool{}
	var visit func(exprs []*Expr)
	visit = func(exprs []*Expr) {
		for _, e := range exprs {
			if seen[e] || len(seen) > maxProgramNodes {
				continue
			}
			seen[e] = true
			if stop == nil || !stop(e) {
				visit(e.args)
			}
			order = append(order, e)
		}
	}
	if visit(roots); len(order) > maxProgramNodes {
		return nil, ErrTooLarge
	}
	return order, nil
}

// checkMemory refuses to hold all of exprs at once where that is past the budget.
func checkMemory(what string, exprs []*Expr) error {
	bytes := 0.0
	for _, e := range exprs {
		bytes += 8 * float64(e.shape.Size())
	}
	return limit.CheckMemory(what, bytes)
}
