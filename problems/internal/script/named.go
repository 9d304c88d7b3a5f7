package script

// This file has named variables. To the rest of Gradus the variables are one flat vector, and a script
// whose start is a dictionary sees that vector as a dictionary of its pieces.

import (
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
)

// An Entry is one of the fixed arrays in a dictionary.
type Entry struct {
	Name  string
	Data  []float64
	Shape graph.Shape
}

// IsDictionary reports whether a top-level name is that of a dictionary.
func (s *Script) IsDictionary(name string) bool {
	_, ok := s.globals[name].(*starlark.Dict)
	return ok
}

// Entries returns the arrays of a top-level dictionary, in its order. It leaves out any that is None.
func (s *Script) Entries(name string) (entries []Entry, err error) {
	err = s.run(func() error {
		for _, item := range items(s.globals[name]) {
			key, ok := starlark.AsString(item[0])
			if !ok {
				return s.Errorf(name, "%s has the key %v, but the names of variables are strings", name, item[0])
			}
			if item[1] == starlark.None {
				continue
			}
			t, err := s.asTensor(item[1])
			if err != nil {
				return s.Errorf(name, "%s[%q]: %w", name, key, err)
			}
			entries = append(entries, Entry{key, slices.Clone(t.data), t.shape})
		}
		return nil
	})
	return entries, err
}

// CallLike calls a function of x whose result has x's structure, as a gradient has. If x has Parts and the function
// returns a dictionary, CallLike returns its arrays in the order of those. Otherwise it returns the one tensor.
func (s *Script) CallLike(name string, x Arg) (results []*graph.Expr, err error) {
	err = s.run(func() error {
		result, err := s.callWith(name, []Arg{x})
		if err != nil {
			return err
		}
		if _, isDictionary := result.(*starlark.Dict); !isDictionary || x.Parts == nil {
			e, err := s.returned(name, result)
			results = []*graph.Expr{e}
			return err
		}
		parts, err := s.parts(name, result)
		if err == nil {
			results, err = s.inOrderOf(x.Parts, name, parts)
		}
		return err
	})
	return results, err
}

// inOrderOf returns the part that the named function gave for each variable.
func (s *Script) inOrderOf(variables []Part, name string, parts []Part) (results []*graph.Expr, err error) {
	given := map[string]*graph.Expr{}
	for _, p := range parts {
		given[p.Name] = p.Value
	}
	for _, v := range variables {
		e, ok := given[v.Name]
		if !ok || len(parts) != len(variables) {
			return nil, s.Errorf(name, "%s returned the keys %s, but the variables are %s", name, namesOf(parts), namesOf(variables))
		}
		got, want := e.Shape(), v.Value.Shape()
		if got.Size() != want.Size() || len(got) > 1 && len(want) > 1 && !slices.Equal(got, want) {
			return nil, s.Errorf(name, "%s returned shape %v for %q, which has shape %v", name, got, v.Name, want)
		}
		results = append(results, e)
	}
	return results, nil
}

func namesOf(parts []Part) string {
	names := make([]string, len(parts))
	for i, p := range parts {
		names[i] = p.Name
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// argument returns arg as the script sees it. Each call gets a dictionary of its own, which it may change.
func (s *Script) argument(arg Arg, wrap func(*graph.Expr) (starlark.Value, error)) (starlark.Value, error) {
	if arg.Parts == nil {
		return wrap(arg.Value)
	}
	dictionary := starlark.NewDict(len(arg.Parts))
	for _, p := range arg.Parts {
		value, err := wrap(p.Value)
		if err == nil {
			err = dictionary.SetKey(starlark.String(p.Name), value)
		}
		if err != nil {
			return nil, err
		}
	}
	return dictionary, nil
}
