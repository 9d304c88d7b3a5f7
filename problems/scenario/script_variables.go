package scenario

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/internal/script"
)

// A Variable is a named run of the entries of a script's X.
type Variable struct {
	Name   string
	Shape  []int // empty for one number
	Offset int   // of its first entry
}

// Of returns the variable's entries in a vector that is laid out as X is, such as a point or a gradient.
func (v Variable) Of(x []float64) []float64 { return x[v.Offset:v.end():v.end()] }

func (v Variable) end() int { return v.Offset + graph.Shape(v.Shape).Size() }

// namedStart reads a start that is a dictionary, and returns its arrays end to end.
func (r scriptReader) namedStart() (start []float64, err error) {
	entries, err := r.file.Entries("start")
	for _, e := range entries {
		if len(e.Data) == 0 {
			return nil, r.file.Errorf("start", "start[%q] has no elements", e.Name)
		}
		r.Variables = append(r.Variables, Variable{e.Name, e.Shape, len(start)})
		start = append(start, e.Data...)
	}
	return start, err
}

// namedBound reads lower or upper as a dictionary. A variable that it leaves out has no such bound.
func (r scriptReader) namedBound(name string) ([]float64, error) {
	if r.Variables == nil {
		return nil, r.file.Errorf(name, "%s names variables, so start must too, as in start = {\"scale\": 1.0}", name)
	}
	entries, err := r.file.Entries(name)
	if err != nil {
		return nil, err
	}
	none := math.Inf(1)
	if name == "lower" {
		none = -none
	}
	bound, names := slices.Repeat([]float64{none}, len(r.Start)), make([]string, len(r.Variables))
	for k, v := range r.Variables {
		names[k] = v.Name
	}
	for _, e := range entries {
		k := slices.Index(names, e.Name)
		if k < 0 {
			return nil, r.file.Errorf(name, "%s has the key %q, which start lacks: %s", name, e.Name, suggest(e.Name, names))
		}
		v := r.Variables[k]
		values, err := ops.Broadcast(graph.Const(e.Data, e.Shape...), v.Shape...).Value()
		if len(e.Data) == 1 {
			values, err = slices.Repeat(e.Data, len(v.Of(bound))), nil
		}
		if err != nil {
			return nil, r.file.Errorf(name, "%s[%q] has shape %v, which does not broadcast to the start's %v", name, e.Name, e.Shape, graph.Shape(v.Shape))
		}
		copy(v.Of(bound), values)
	}
	return bound, nil
}

// x returns the argument of the script's functions.
func (r scriptReader) x() script.Arg {
	x := script.Arg{Name: "x", Value: r.X}
	for _, v := range r.Variables {
		part := graph.Within(&graph.Place{Name: "`" + v.Name + "`"}, func() []*graph.Expr {
			return []*graph.Expr{ops.Reshape(ops.Slice(r.X, 0, v.Offset, v.end()), v.Shape...)}
		})
		x.Parts = append(x.Parts, script.Part{Name: v.Name, Value: part[0]})
	}
	return x
}
