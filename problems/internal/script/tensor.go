package script

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
)

// A tensor is an immutable array: numbers that are known, or an expression that varies.
type tensor struct {
	script *Script
	shape  graph.Shape
	varies bool
	data   []float64   // unless it varies
	expr   *graph.Expr // made on first use, unless it varies
	kind   kind
}

const useWhere = "use where(greater(a, b), …, …), less, equal, maximum or minimum"

var (
	errBranch    = errors.New("this value depends on the variables, and the script runs before they are known, so it cannot be compared or branched on: " + useWhere)
	errImmutable = errors.New("an array cannot be changed in place: build a list and pass it to array or stack, or use where")
)

func (s *Script) constant(data []float64, shape ...int) *tensor {
	return &tensor{script: s, shape: shape, data: data}
}

func (s *Script) symbolic(e *graph.Expr) *tensor { return s.symbolicAs(e, floating) }

func (s *Script) symbolicAs(e *graph.Expr, k kind) *tensor {
	return &tensor{script: s, shape: e.Shape(), varies: true, expr: e, kind: k}
}

func (t *tensor) graph() *graph.Expr {
	switch {
	case t.expr != nil:
	case len(t.shape) == 0:
		t.expr = graph.Scalar(t.data[0])
	default:
		t.expr = graph.Const(t.data, t.shape...)
	}
	return t.expr
}

// plain returns t as a script sees it: a known number without axes is no tensor.
func (t *tensor) plain() starlark.Value {
	switch {
	case t.varies || len(t.shape) > 0:
		return t
	case t.kind == boolean:
		return starlark.Bool(t.data[0] != 0)
	case t.kind == integer && math.Abs(t.data[0]) <= maxExactInteger:
		return starlark.MakeInt64(int64(t.data[0]))
	}
	return starlark.Float(t.data[0])
}

// build calls f so that what it makes names the script's current line, and wraps the result.
func (s *Script) build(k kind, f func() *graph.Expr) (starlark.Value, error) {
	return s.wrapAs(graph.Within(s.place(), func() []*graph.Expr { return []*graph.Expr{f()} })[0], k)
}

// wrap is [Script.wrapAs] for floats.
func (s *Script) wrap(e *graph.Expr) (starlark.Value, error) { return s.wrapAs(e, floating) }

// wrapAs returns e as a value of the script, and computes it if it depends on no variable.
func (s *Script) wrapAs(e *graph.Expr, k kind) (starlark.Value, error) {
	if err := e.Err(); err != nil {
		return nil, err
	}
	check := limit.CheckSize // an array that depends on a variable is only planned
	if e.IsConst() {
		check = limit.CheckMemory
	}
	if err := check("an array of shape "+e.Shape().String(), 8*float64(e.Size())); err != nil {
		return nil, fmt.Errorf("%w; %s", err, vectorise)
	}
	if err := s.spend(stepsPerOp); err != nil {
		return nil, err
	}
	if e.IsConst() {
		return s.fold(e, k)
	}
	if s.nodes++; s.nodes > graph.MaxNodes {
		return nil, graph.ErrTooLarge
	}
	return s.symbolicAs(e, k), nil
}

func (s *Script) fold(e *graph.Expr, k kind) (starlark.Value, error) {
	work := float64(e.Size())
	for _, arg := range e.Args() {
		work += float64(arg.Size()) / 4
	}
	if err := s.countNumbers(work); err != nil {
		return nil, err
	}
	data, err := e.Value()
	if err != nil {
		return nil, err
	}
	t := s.constant(data, e.Shape()...)
	t.setKind(k)
	if slices.ContainsFunc(data, math.IsNaN) {
		t.expr = e // so that a message can name the op that made it
		return t, nil
	}
	return t.plain(), nil
}

func (t *tensor) Type() string          { return "array" }
func (t *tensor) Freeze()               {}
func (t *tensor) Hash() (uint32, error) { return 0, errors.New("an array cannot be a key") }

// maxPrinted is the most numbers that print shows of one array.
const maxPrinted = 200

func (t *tensor) String() string {
	switch {
	case t.varies:
		return fmt.Sprintf("<array of shape %v that depends on the variables>", t.shape)
	case len(t.shape) == 0:
		return fmt.Sprintf("%.8g", t.data[0])
	case len(t.data) > maxPrinted || len(t.data) == 0:
		return fmt.Sprintf("<array of shape %v>", t.shape)
	}
	rows := make([]string, t.shape[0])
	for i := range rows {
		rows[i] = t.row(i).String()
	}
	return "[" + strings.Join(rows, ", ") + "]"
}

// row returns position i along the first axis of a tensor that is known.
func (t *tensor) row(i int) *tensor {
	size := t.shape[1:].Size()
	return &tensor{script: t.script, shape: t.shape[1:], data: t.data[i*size : (i+1)*size], kind: t.kind}
}

// Truth ends the run unless t is one known number, since any answer would pick a branch blindly.
func (t *tensor) Truth() starlark.Bool {
	switch {
	case t.varies:
		t.script.abort(errBranch)
	case len(t.data) != 1:
		t.script.abort(fmt.Errorf("an array of shape %v is neither true nor false: use any, all or where", t.shape))
	default:
		return t.data[0] != 0
	}
	return false
}

// CompareSameType is reached only from Starlark's own functions, such as sorted.
func (t *tensor) CompareSameType(syntax.Token, starlark.Value, int) (bool, error) {
	return false, errors.New("arrays have no order: " + useWhere)
}

func (t *tensor) Len() int {
	if len(t.shape) == 0 {
		t.script.abort(errors.New("an array of shape () has no length, and nothing to iterate over"))
		return 0
	}
	return t.shape[0]
}

func (t *tensor) Iterate() starlark.Iterator { return &rowIterator{t: t} }

type rowIterator struct {
	t    *tensor
	next int
}

func (it *rowIterator) Done() {}

func (it *rowIterator) Next(p *starlark.Value) bool {
	if it.next >= it.t.Len() {
		return false
	}
	row, err := it.t.script.index(it.t, starlark.MakeInt(it.next))
	if err != nil {
		it.t.script.abort(err)
		return false
	}
	*p, it.next = row, it.next+1
	return true
}

// Get and SetKey are reached only by assignments, since reading goes through [Script.index].
func (t *tensor) Get(starlark.Value) (starlark.Value, bool, error) { return nil, false, errImmutable }
func (t *tensor) SetKey(_, _ starlark.Value) error                 { return errImmutable }

func (t *tensor) Unary(op syntax.Token) (starlark.Value, error) {
	switch {
	case op == syntax.MINUS:
		return t.script.apply("negative", t)
	case op == syntax.TILDE && t.kind == boolean:
		return t.script.apply("equal", t, starlark.Float(0))
	case op == syntax.TILDE && t.kind == integer:
		return t.script.apply("subtract", starlark.MakeInt(-1), t)
	case op == syntax.PLUS:
		return t, nil
	}
	return nil, nil
}

// Attr gives the attributes of a NumPy array, and each function as a method.
func (t *tensor) Attr(name string) (starlark.Value, error) {
	switch name {
	case "shape":
		return shapeTuple(t.shape), nil
	case "size":
		return starlark.MakeInt(t.shape.Size()), nil
	case "ndim":
		return starlark.MakeInt(len(t.shape)), nil
	case "T":
		return t.script.apply("transpose", t)
	case "max", "min": // a method's argument can only be an axis
		name = "a" + name
	}
	if _, ok := library[name]; !ok {
		return nil, nil
	}
	return &native{name, func(args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		return t.script.invoke(name, append(starlark.Tuple{t}, args...), kwargs)
	}}, nil
}

func (t *tensor) AttrNames() []string {
	return append(slices.Sorted(maps.Keys(library)), "T")
}

func shapeTuple(shape graph.Shape) starlark.Tuple {
	tuple := make(starlark.Tuple, len(shape))
	for i, n := range shape {
		tuple[i] = starlark.MakeInt(n)
	}
	return tuple
}
