package script

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
)

// A native is a function of this package as a value. It pays for its own work.
type native struct {
	name string
	call func(args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error)
}

func (n *native) Name() string          { return n.name }
func (n *native) String() string        { return "<function " + n.name + ">" }
func (n *native) Type() string          { return "built-in function" }
func (n *native) Freeze()               {}
func (n *native) Truth() starlark.Bool  { return true }
func (n *native) Hash() (uint32, error) { return starlark.String(n.name).Hash() }

func (n *native) CallInternal(_ *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	return n.call(args, kwargs)
}

// predeclared returns all that a script can name besides Starlark's own functions.
func (s *Script) predeclared() starlark.StringDict {
	names := starlark.StringDict{
		"inf": starlark.Float(math.Inf(1)), "nan": starlark.Float(math.NaN()), "pi": starlark.Float(math.Pi), "e": starlark.Float(math.E),
		"newaxis": starlark.None, ellipsisName: ellipsis{},
	}
	for name := range library {
		names[name] = &native{name, func(args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			return s.invoke(name, args, kwargs)
		}}
	}
	define := func(name string, f func(args starlark.Tuple) (starlark.Value, error)) {
		names[name] = &native{name, func(args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) { return f(args) }}
	}
	for _, op := range operators {
		define(operatorHook(op), func(args starlark.Tuple) (starlark.Value, error) { return s.binary(op, args[0], args[1]) })
	}
	define("$"+matmulName, func(args starlark.Tuple) (starlark.Value, error) { return s.apply("matmul", args...) })
	define(indexHook, func(args starlark.Tuple) (starlark.Value, error) { return s.index(args[0], args[1]) })
	define(calleeHook, func(args starlark.Tuple) (starlark.Value, error) { return s.callee(args[0]) })
	define(updateHook, func(args starlark.Tuple) (starlark.Value, error) { return update{args[0], s}, nil })
	define(sliceName, func(args starlark.Tuple) (starlark.Value, error) { return span{slices.Clone(args)}, nil })
	return names
}

// A function is an entry of the library.
type function struct {
	// params names the parameters. Those that end in ? are optional. One that begins with * takes
	// the remaining positional arguments, as a tuple.
	params string
	body   func(c *call) starlark.Value
	rule   kindRule
}

// library holds the functions that scripts call. Each file adds its own.
var library = map[string]function{}

// define adds a function that builds one expression, under each of its names.
func define(names, params string, rule kindRule, build func(c *call) *graph.Expr) {
	defineValue(names, params, rule, func(c *call) starlark.Value { return c.wrap(build(c)) })
}

// defineValue is define for a function that may return anything.
func defineValue(names, params string, rule kindRule, body func(c *call) starlark.Value) {
	for name := range strings.FieldsSeq(names) {
		library[name] = function{params, body, rule}
	}
}

// A call is a function's arguments, by position in its params.
//
// Reading an argument never returns an error. The first fault is kept, and reads then give
// harmless values, so that a function's body runs straight through.
type call struct {
	*Script
	name       string
	params     []string
	rule       kindRule
	args       []starlark.Value // nil where none was given, or None
	positional int              // how many of them were given by position
	err        error

	made     []*graph.Expr // to be marked with the script's line
	operands kind          // promoted over all the arrays that have been read
}

func (s *Script) apply(name string, args ...starlark.Value) (starlark.Value, error) {
	return s.invoke(name, args, nil)
}

func (s *Script) invoke(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	return s.invokeFunction(name, library[name], args, kwargs)
}

func (s *Script) invokeFunction(name string, f function, args starlark.Tuple, kwargs []starlark.Tuple) (result starlark.Value, err error) {
	c := &call{Script: s, name: name, params: strings.Fields(f.params), rule: f.rule, positional: len(args), operands: boolean}
	if err := c.bind(args, kwargs); err != nil {
		return nil, fmt.Errorf("%w; it takes (%s)", err, strings.Join(c.params, ", "))
	}
	c.check(s.spend(stepsPerCall))
	graph.Within(s.place(), func() []*graph.Expr {
		result = f.body(c)
		return c.made
	})
	if c.err == nil && len(c.made) > 0 {
		result, c.err = c.settle(result)
	}
	if c.err != nil {
		return nil, c.err
	}
	return result, nil
}

func (c *call) bind(args starlark.Tuple, kwargs []starlark.Tuple) error {
	c.args = make([]starlark.Value, len(c.params))
	var pairs []any
	for i, param := range c.params {
		if param[0] == '*' {
			rest := min(i, len(args))
			args, c.args[i] = args[:rest], slices.Clone(args[rest:])
		}
		pairs = append(pairs, strings.TrimPrefix(param, "*")+strings.Repeat("?", strings.Count(param, "*")), &c.args[i])
		c.params[i] = strings.Trim(param, "*?")
	}
	return starlark.UnpackArgs(c.name, args, kwargs, pairs...)
}

// A pending is an expression that a body returned, before it has been marked and wrapped.
type pending struct {
	starlark.NoneType
	expr *graph.Expr
	kind kind
}

// wrap returns a result, of the kind that the function's rule gives it.
func (c *call) wrap(e *graph.Expr) starlark.Value { return c.wrapAs(e, c.rule(c.operands)) }

func (c *call) wrapAs(e *graph.Expr, k kind) starlark.Value {
	c.made = append(c.made, e)
	return pending{expr: e, kind: k}
}

// settle wraps the pending expressions of a result, which may be nested tuples and dictionaries of them.
func (c *call) settle(v starlark.Value) (_ starlark.Value, err error) {
	switch v := v.(type) {
	case pending:
		return c.Script.wrapAs(v.expr, v.kind)
	case starlark.Tuple:
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = c.settle(v[i])
		}
	case *starlark.Dict:
		for _, item := range v.Items() {
			settled, err := c.settle(item[1])
			if err != nil {
				return nil, err
			}
			_ = v.SetKey(item[0], settled) // the key is there, and the body has only just made the dictionary
		}
	}
	return v, err
}

// check keeps err unless there is a fault already, and reports whether all is well.
func (c *call) check(err error) bool {
	if c.err == nil {
		c.err = err
	}
	return c.err == nil
}

// fail keeps a fault, and returns an expression for the body to give back.
func (c *call) fail(format string, args ...any) *graph.Expr {
	c.check(fmt.Errorf("%s: %w", c.name, fmt.Errorf(format, args...)))
	return graph.Scalar(0)
}

func (c *call) given(i int) bool { return c.args[i] != nil && c.args[i] != starlark.None }

// convert returns v, which is or lies in argument i, as a tensor.
func (c *call) convert(i int, v starlark.Value) *tensor {
	t, err := c.asTensor(v)
	if err != nil {
		c.fail("%s: %w", c.params[i], err)
		return c.constant([]float64{0})
	}
	c.operands = promote(c.operands, t.kind)
	return t
}

func (c *call) expr(i int) *graph.Expr { return c.convert(i, c.args[i]).graph() }

// known returns an argument that must not depend on the variables.
func (c *call) known(i int) *tensor {
	t := c.convert(i, c.args[i])
	if t.varies {
		c.fail("%s must be fixed, but depends on the variables", c.params[i])
		return c.constant([]float64{0})
	}
	return t
}

func (c *call) number(i int, fallback float64) float64 {
	if !c.given(i) {
		return fallback
	}
	t := c.known(i)
	if len(t.data) != 1 {
		c.fail("%s has shape %v, want one number", c.params[i], t.shape)
		return fallback
	}
	return t.data[0]
}

func (c *call) integer(i, fallback int) int {
	if !c.given(i) {
		return fallback
	}
	n, err := asInt(c.args[i])
	if err != nil {
		c.fail("%s: %w", c.params[i], err)
		return fallback
	}
	return n
}

// integers returns an argument that is a whole number, a list of them, or a tuple of one such list.
func (c *call) integers(i int) []int {
	v := c.args[i]
	if tuple, ok := v.(starlark.Tuple); ok && len(tuple) == 1 {
		v = tuple[0]
	}
	if v == nil || v == starlark.None {
		return nil
	}
	t, err := c.asTensor(v)
	if err != nil || t.varies || t.kind == boolean || len(t.shape) > 1 || len(t.data) > maxAxes {
		c.fail("%s must be a whole number, or a tuple of up to %d", c.params[i], maxAxes)
		return nil
	}
	list := make([]int, len(t.data))
	for k, v := range t.data {
		if list[k], err = asInt(starlark.Float(v)); err != nil {
			c.fail("%s: %w", c.params[i], err)
		}
	}
	return list
}

func (c *call) flag(i int) bool { return c.given(i) && bool(c.args[i].Truth()) }

// exprs returns the items of a list, or the rows of an array.
func (c *call) exprs(i int) (parts []*graph.Expr) {
	list, ok := c.args[i].(starlark.Sequence)
	if !ok || list.Len() > graph.MaxNodes {
		c.fail("%s must be a list of up to %d arrays", c.params[i], graph.MaxNodes)
		return nil
	}
	for item := range starlark.Elements(list) {
		parts = append(parts, c.convert(i, item).graph())
	}
	return parts
}

// axis resolves an axis that may count from the end, among so many.
func (c *call) axis(given, axes int, shape graph.Shape) (int, bool) {
	axis, ok := position(given, axes)
	if !ok {
		c.fail("shape %v has no axis %d", shape, given)
	}
	return axis, c.err == nil
}
