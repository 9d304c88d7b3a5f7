package script

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
)

// An Arg is a value on offer to a script's function.
type Arg struct {
	Name  string
	Value *graph.Expr
	Parts []Part // if not nil, the function gets a dictionary of these in place of Value
}

// A Part is one of the tensors that a script's function returned.
type Part struct {
	Name  string // its key in a dictionary, or else its position
	Value *graph.Expr
}

// Call calls a top-level function that returns one tensor. A parameter gets the argument of its
// name, or else the one at its position, and the function need not take them all.
func (s *Script) Call(name string, args ...Arg) (e *graph.Expr, err error) {
	err = s.run(func() error {
		result, err := s.callWith(name, args)
		if err == nil {
			e, err = s.returned(name, result)
		}
		return err
	})
	return e, err
}

// CallParts is [Script.Call] for a function that may return a list or a dictionary of tensors.
func (s *Script) CallParts(name string, args ...Arg) (parts []Part, err error) {
	err = s.run(func() error {
		result, err := s.callWith(name, args)
		if err != nil {
			return err
		}
		parts, err = s.parts(name, result)
		return err
	})
	return parts, err
}

// parts converts the list, dictionary or tensor that the named function gave back.
func (s *Script) parts(name string, result starlark.Value) (parts []Part, err error) {
	for _, item := range items(result) {
		key, ok := starlark.AsString(item[0])
		if !ok {
			key = item[0].String()
		}
		e, err := s.returned(name, item[1])
		if err != nil {
			return nil, err
		}
		parts = append(parts, Part{key, e})
	}
	return parts, nil
}

// CallEach calls name(i, args...) for each i from 0 to n − 1, on one budget.
func (s *Script) CallEach(name string, n int, args ...Arg) (results []*graph.Expr, err error) {
	err = s.each(name, n, args, func(result starlark.Value) error {
		e, err := s.returned(name, result)
		results = append(results, e)
		return err
	})
	return results, err
}

// CallEachParts is [Script.CallEach] for a function that may return a list or a dictionary of tensors.
func (s *Script) CallEachParts(name string, n int, args ...Arg) (results [][]Part, err error) {
	err = s.each(name, n, args, func(result starlark.Value) error {
		parts, err := s.parts(name, result)
		results = append(results, parts)
		return err
	})
	return results, err
}

func (s *Script) each(name string, n int, args []Arg, keep func(result starlark.Value) error) error {
	return s.run(func() error {
		f, err := s.function(name)
		if err != nil {
			return err
		}
		for i := range n {
			given := starlark.Tuple{starlark.MakeInt(i)}
			for _, arg := range args {
				// The calls share their arguments' nodes, which so count against no limit.
				value, err := s.argument(arg, func(e *graph.Expr) (starlark.Value, error) { return s.symbolic(e), nil })
				if err != nil {
					return err
				}
				given = append(given, value)
			}
			result, err := starlark.Call(s.thread, f, given, nil)
			if err == nil {
				err = keep(result)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Script) function(name string) (starlark.Callable, error) {
	f, ok := s.globals[name].(starlark.Callable)
	if !ok {
		return nil, s.Errorf(name, "%s must be a function: write def %[1]s(…):", name)
	}
	return f, nil
}

func (s *Script) callWith(name string, offered []Arg) (starlark.Value, error) {
	f, err := s.function(name)
	if err != nil {
		return nil, err
	}
	chosen := offered[:1]
	if def, ok := f.(*starlark.Function); ok {
		if chosen, err = choose(def, offered); err != nil {
			return nil, s.Errorf(name, "%s %w", name, err)
		}
	}
	args := make(starlark.Tuple, len(chosen))
	for i, arg := range chosen {
		if args[i], err = s.argument(arg, s.wrap); err != nil {
			return nil, err
		}
	}
	return starlark.Call(s.thread, f, args, nil)
}

// choose returns an argument for each of f's parameters, up to the first that keeps its default.
func choose(f *starlark.Function, offered []Arg) (chosen []Arg, err error) {
	names := make([]string, len(offered))
	for i, arg := range offered {
		names[i] = arg.Name
	}
	for i := range f.NumParams() {
		name, _ := f.Param(i)
		k := slices.Index(names, name)
		if k < 0 && i > 0 && f.ParamDefault(i) != nil {
			break
		}
		if k < 0 {
			k = i
		}
		if k >= len(offered) || slices.ContainsFunc(chosen, func(a Arg) bool { return a.Name == names[k] }) {
			return nil, fmt.Errorf("has the parameter %s, but is given only %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, offered[k])
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("has no parameter, but is given %s", strings.Join(names, ", "))
	}
	return chosen, nil
}

// items returns the keys and values of a dictionary or a list. Anything else is a list of one.
func items(v starlark.Value) (pairs []starlark.Tuple) {
	if dict, ok := v.(*starlark.Dict); ok {
		return dict.Items()
	}
	list, ok := asList(v)
	if !ok {
		list = starlark.Tuple{v}
	}
	for i := range list.Len() {
		pairs = append(pairs, starlark.Tuple{starlark.MakeInt(i), list.Index(i)})
	}
	return pairs
}

// returned converts what the named function gave back.
func (s *Script) returned(name string, v starlark.Value) (*graph.Expr, error) {
	if v == starlark.None {
		return nil, s.Errorf(name, "%s returned None: end it with return", name)
	}
	var err error
	e := graph.At(s.siteOf(name), func() []*graph.Expr {
		var t *tensor
		if t, err = s.asTensor(v); err != nil {
			return nil
		}
		return []*graph.Expr{t.graph()}
	})
	if err != nil {
		return nil, s.Errorf(name, "the result of %s: %w", name, err)
	}
	return e[0], e[0].Err()
}
