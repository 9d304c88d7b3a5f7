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
	"github.com/gradus-go/gradus/ops"
)

// A tensor is an immutable array: numbers that are known, or an expression that varies.
type tensor struct {
	script *Script
	shape  graph.Shape
	varies bool
	data   []float64   // unless it varies
	expr   *graph.Expr // made on first use, unless it varies
	mask   bool        // it holds truth values, which as a subscript select and do not count
}

const useWhere = "use where(greater(a, b), …, …), less, equal, maximum or minimum"

var (
	errBranch    = errors.New("this value depends on the variables, and the script runs before they are known, so it cannot be compared or branched on: " + useWhere)
	errImmutable = errors.New("an array cannot be changed in place: build a list and pass it to array or stack, or use where")
)

func (s *Script) constant(data []float64, shape ...int) *tensor {
	return &tensor{script: s, shape: shape, data: data}
}

func (s *Script) symbolic(e *graph.Expr) *tensor {
	return &tensor{script: s, shape: e.Shape(), varies: true, expr: e}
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
	case t.mask:
		return starlark.Bool(t.data[0] != 0)
	}
	return starlark.Float(t.data[0])
}

// build calls f so that what it makes names the script's current line, and wraps the result.
func (s *Script) build(f func() *graph.Expr) (starlark.Value, error) {
	return s.wrap(graph.At(s.site(), func() []*graph.Expr { return []*graph.Expr{f()} })[0])
}

// wrap returns e as a value of the script, and computes it if it depends on no variable.
func (s *Script) wrap(e *graph.Expr) (starlark.Value, error) {
	if err := e.Err(); err != nil {
		return nil, err
	}
	if err := limit.CheckMemory("an array of shape "+e.Shape().String(), 8*float64(e.Size())); err != nil {
		return nil, fmt.Errorf("%w; %s", err, vectorise)
	}
	if err := s.spend(stepsPerOp); err != nil {
		return nil, err
	}
	if e.IsConst() {
		return s.fold(e)
	}
	if s.nodes++; s.nodes > graph.MaxNodes {
		return nil, graph.ErrTooLarge
	}
	return s.symbolic(e), nil
}

func (s *Script) fold(e *graph.Expr) (starlark.Value, error) {
	work := float64(e.Size())
	for _, arg := range e.Args() {
		work += float64(arg.Size()) / 4
	}
	if err := s.spendNumbers(work); err != nil {
		return nil, err
	}
	data, err := e.Value()
	if err != nil {
		return nil, err
	}
	t := s.constant(data, e.Shape()...)
	if slices.ContainsFunc(data, math.IsNaN) {
		t.expr = e // so that a message can name the op that made it
		return t, nil
	}
	return t.plain(), nil
}

// asList returns v as a sequence if it is a list, a tuple or a range.
func asList(v starlark.Value) (starlark.Indexable, bool) {
	switch v.(type) {
	case *tensor, starlark.String, starlark.Bytes:
		return nil, false
	}
	list, ok := v.(starlark.Indexable)
	return list, ok
}

// asTensor converts a number, a tensor, or nested lists of them.
func (s *Script) asTensor(v starlark.Value) (*tensor, error) { return s.convert(v, 0) }

func (s *Script) convert(v starlark.Value, depth int) (*tensor, error) {
	switch v := v.(type) {
	case *tensor:
		return v, nil
	case starlark.Bool:
		return &tensor{script: s, data: []float64{indicator(bool(v))}, mask: true}, nil
	}
	if number, ok := starlark.AsFloat(v); ok {
		return s.constant([]float64{number}), nil
	}
	list, ok := asList(v)
	switch {
	case !ok:
		return nil, fmt.Errorf("got %s, want a number, a list of numbers or an array", v.Type())
	case depth >= maxAxes:
		return nil, fmt.Errorf("lists are nested past the limit of %d axes", maxAxes)
	}
	if err := s.spend(float64(list.Len())); err != nil {
		return nil, err
	}
	rows := make([]*tensor, list.Len())
	for i := range rows {
		var err error
		if rows[i], err = s.convert(list.Index(i), depth+1); err != nil {
			return nil, err
		}
		if !slices.Equal(rows[i].shape, rows[0].shape) {
			return nil, fmt.Errorf("the list is ragged: item 0 has shape %v, and item %d has shape %v", rows[0].shape, i, rows[i].shape)
		}
	}
	return s.stack(rows)
}

// stack joins tensors of one shape along a new first axis.
func (s *Script) stack(rows []*tensor) (*tensor, error) {
	if len(rows) == 0 {
		return s.constant(nil, 0), nil
	}
	t := s.constant(nil, append([]int{len(rows)}, rows[0].shape...)...)
	if slices.ContainsFunc(rows, func(row *tensor) bool { return row.varies }) {
		if len(rows) > graph.MaxNodes {
			return nil, graph.ErrTooLarge
		}
		t = s.symbolic(ops.Stack(0, graphs(rows)...))
	} else if err := s.spendNumbers(float64(len(rows)) * float64(len(rows[0].data))); err != nil {
		return nil, err
	}
	t.mask = true
	for _, row := range rows {
		if t.mask = t.mask && row.mask; !t.varies {
			t.data = append(t.data, row.data...)
		}
	}
	return t, nil
}

func graphs(tensors []*tensor) []*graph.Expr {
	exprs := make([]*graph.Expr, len(tensors))
	for i, t := range tensors {
		exprs[i] = t.graph()
	}
	return exprs
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// asMask marks the result of an operation as truth values.
func asMask(v starlark.Value) starlark.Value {
	switch v := v.(type) {
	case *tensor:
		marked := *v
		marked.mask = true
		return &marked
	case starlark.Float:
		return starlark.Bool(v != 0)
	}
	return v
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
	return &tensor{script: t.script, shape: t.shape[1:], data: t.data[i*size : (i+1)*size], mask: t.mask}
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
	case op == syntax.TILDE && t.mask:
		return t.script.apply("equal", t, starlark.Float(0))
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
