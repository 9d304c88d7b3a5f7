package external

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/external/internal/protocol"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task"
)

// A layout is the form in which a program sees the flat vector x: one array that has no name, or a
// dictionary of arrays.
type layout []scenario.Variable

// layoutOfArrays returns the layout of arrays that lie end to end, and their values.
func layoutOfArrays(arrays []protocol.Array) (l layout, values []float64) {
	for _, a := range arrays {
		l = append(l, scenario.Variable{Name: a.Name, Shape: a.Shape, Offset: len(values)})
		values = append(values, a.Values...)
	}
	return l, values
}

// layoutOfTask returns the form that x has in a task's own file.
func layoutOfTask(t task.Task) layout {
	switch t := t.(type) {
	case *Task:
		return t.derivation.layout
	case *task.Script:
		if s := t.Scenario.Script; len(s.Variables) > 0 {
			return s.Variables
		}
		return layout{{Shape: t.Scenario.Script.X.Shape()}}
	}
	return layout{{Shape: t.Shape()}}
}

func (l layout) named() bool { return l[0].Name != "" }

func (l layout) size() (size int) {
	for _, v := range l {
		size += graph.Shape(v.Shape).Size()
	}
	return size
}

func (l layout) index(name string) int {
	return slices.IndexFunc(l, func(v scenario.Variable) bool { return v.Name == name })
}

// String describes the layout as Python would, as in (2, 3) or {mean: (2,), scale: ()}.
func (l layout) String() string {
	var parts []string
	for _, v := range l {
		shape := "(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(v.Shape), "[]"), " ", ", ")
		if len(v.Shape) == 1 {
			shape += ","
		}
		if shape += ")"; v.Name != "" {
			shape = v.Name + ": " + shape
		}
		parts = append(parts, shape)
	}
	if l.named() {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return strings.Join(parts, " and ")
}

// arrays returns x in the layout's form.
func (l layout) arrays(x []float64) []protocol.Array {
	arrays := make([]protocol.Array, len(l))
	for k, v := range l {
		arrays[k] = protocol.Array{Name: v.Name, Type: protocol.Double, Shape: v.Shape, Values: v.Of(x)}
	}
	return arrays
}

// fits reports whether arrays of two shapes hold the same entries in the same order: they differ only
// in axes of length 1, or one is the other made flat. A transposed matrix does not fit.
func fits(a, b []int) bool {
	long := func(shape []int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
	}
	flat := len(long(a)) <= 1 || len(long(b)) <= 1
	return graph.Shape(a).Size() == graph.Shape(b).Size() && (flat || slices.Equal(long(a), long(b)))
}

// match returns other with the offsets that its parts have in l, if the two hold the same entries.
// Dictionaries are matched by name, lists of arrays in order, and a dictionary fits a flat vector.
func (l layout) match(other layout) (matched layout, ok bool) {
	if len(l) != len(other) {
		whole := other
		if len(l) == 1 {
			whole = l
		}
		bothNamed := l.named() && other.named()
		isVector := len(whole) == 1 && slices.Max(append([]int{1}, whole[0].Shape...)) == whole.size()
		return other, !bothNamed && isVector && l.size() == other.size()
	}
	matched = slices.Clone(other)
	seen := make([]bool, len(l))
	for k, v := range other {
		own := k
		if l.named() && other.named() {
			own = l.index(v.Name)
		}
		if own < 0 || seen[own] || !fits(l[own].Shape, v.Shape) {
			return nil, false
		}
		matched[k].Offset, seen[own] = l[own].Offset, true
	}
	return matched, true
}

// flatten stores in dst a result that has the form of x, such as a gradient. Its error is a predicate.
func (l layout) flatten(dst []float64, arrays []protocol.Array) error {
	if len(arrays) == 0 {
		return errors.New("returned nothing")
	}
	got, _ := layoutOfArrays(arrays)
	matched, ok := l.match(got)
	// A flat vector for a dictionary follows the order of its keys, and the reverse would be a guess.
	if !ok || len(l) == 1 && len(got) > 1 {
		return fmt.Errorf("returned shape %v, but x has shape %v", got, l)
	}
	if len(got) == len(l) {
		for k, v := range matched {
			copy(v.Of(dst), arrays[k].Values)
		}
		return nil
	}
	rest := arrays[0].Values
	for _, v := range l {
		rest = rest[copy(v.Of(dst), rest):]
	}
	return nil
}

// broadcast returns a bound for each entry of x, from arrays that broadcast to its own. A variable that
// a dictionary leaves out gets none. Its error is a predicate.
func (l layout) broadcast(arrays []protocol.Array, none float64) ([]float64, error) {
	bound := slices.Repeat([]float64{none}, l.size())
	for _, a := range arrays {
		if a.Name == "" && len(arrays) == 1 && len(a.Values) == 1 {
			return slices.Repeat(a.Values, l.size()), nil
		}
		got, _ := layoutOfArrays(arrays)
		mismatch := fmt.Errorf("has shape %v, which does not broadcast to the start's %v", got, l)
		k := l.index(a.Name)
		if k < 0 || len(a.Values) == 0 || a.Name == "" && len(arrays) > 1 {
			return nil, mismatch
		}
		values, err := a.Values, error(nil)
		if !fits(a.Shape, l[k].Shape) {
			values, err = ops.Broadcast(graph.Const(a.Values, a.Shape...), l[k].Shape...).Value()
		}
		if err != nil {
			return nil, mismatch
		}
		copy(l[k].Of(bound), values)
	}
	return bound, nil
}
