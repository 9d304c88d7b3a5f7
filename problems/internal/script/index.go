package script

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// A span is the slice start:stop:step of a subscript.
type span struct{ starlark.Tuple }

func (span) Type() string { return "slice" }

// ellipsis is the ... of a subscript.
type ellipsis struct{ starlark.NoneType }

func (ellipsis) Type() string { return "ellipsis" }

// bounds returns the first position on an axis of length n, the one past the last, and the step.
func (sp span) bounds(n int) (start, stop, step int, err error) {
	given := [3]int{0, n, 1}
	if len(sp.Tuple) > len(given) {
		return 0, 0, 0, errors.New("a slice is start:stop:step")
	}
	lowest, highest := 0, n
	for k, v := range slices.Backward(sp.Tuple) {
		if v == starlark.None {
			continue
		}
		i, err := asInt(v)
		switch {
		case err != nil:
			return 0, 0, 0, fmt.Errorf("slice: %w", err)
		case k == 2 && i == 0:
			return 0, 0, 0, errors.New("the step of a slice is zero")
		case k == 2 && i < 0:
			given, lowest, highest = [3]int{n - 1, -1, i}, -1, n-1
		case k == 2:
			given[k] = i
		case i < 0:
			given[k] = max(i+n, lowest)
		default:
			given[k] = min(i, highest)
		}
	}
	if (given[1]-given[0])*given[2] < 0 {
		given[1] = given[0]
	}
	return given[0], given[1], given[2], nil
}

// asInt accepts a float that is whole too, since a loaded table holds nothing else.
func asInt(v starlark.Value) (int, error) {
	if t, ok := v.(*tensor); ok && t.varies {
		return 0, errors.New("got a value that depends on the variables, want a fixed whole number")
	}
	f, ok := starlark.AsFloat(v)
	if !ok || f != math.Trunc(f) || math.Abs(f) > math.MaxInt32 {
		return 0, fmt.Errorf("got %s, want a whole number below 2³¹", describe(v))
	}
	return int(f), nil
}

// describe names a value in a message, briefly.
func describe(v starlark.Value) string {
	if isNumber(v) {
		return fmt.Sprintf("%.20s", v)
	}
	return v.Type()
}

// position resolves an index that may count from the end.
func position(i, n int) (int, bool) {
	if i < 0 {
		i += n
	}
	return i, 0 <= i && i < n
}

// index returns x[key]. A list takes the subscripts of an array too.
func (s *Script) index(x, key starlark.Value) (starlark.Value, error) {
	sp, isSpan := key.(span)
	switch x := x.(type) {
	case *tensor:
	case *starlark.Dict:
		value, found, err := x.Get(key)
		if err == nil && !found {
			err = fmt.Errorf("the dictionary has no key %.80s", key)
		}
		return value, err
	case starlark.Sliceable:
		if isSpan {
			start, stop, step, err := sp.bounds(x.Len())
			if err != nil {
				return nil, err
			}
			part := x.Slice(start, stop, step)
			return part, s.spend(length(part))
		}
		if i, err := asInt(boolAsInt(key)); err == nil {
			if k, ok := position(i, x.Len()); ok {
				return x.Index(k), nil
			}
			return nil, fmt.Errorf("index %d is outside a %s of length %d", i, x.Type(), x.Len())
		}
	}
	t, err := s.asTensor(x)
	if err != nil {
		return nil, fmt.Errorf("subscript: %w", err)
	}
	return t.subscript(key)
}

func (t *tensor) subscript(key starlark.Value) (starlark.Value, error) {
	entries, ok := key.(starlark.Tuple)
	if !ok {
		entries = starlark.Tuple{key}
	}
	for !t.varies && len(entries) > 0 && len(t.shape) > 0 { // spares a graph for each number read
		i, err := asInt(entries[0])
		k, inside := position(i, t.shape[0])
		if err != nil || !inside || slices.ContainsFunc(entries, func(v starlark.Value) bool { return !isNumber(v) }) {
			break
		}
		if t, entries = t.row(k), entries[1:]; len(entries) == 0 {
			return t.plain(), nil
		}
	}
	return t.script.build(t.kind, func() *graph.Expr {
		sel := selection{source: t, x: t.graph()}
		if err := sel.apply(entries); err != nil {
			return graph.Errorf("subscript of shape %v: %w", t.shape, err)
		}
		return sel.x
	})
}

// A selection applies a subscript by NumPy's rules. Slices and new axes take effect at once.
// Integers and arrays pick points: they broadcast together, and are applied last.
type selection struct {
	source *tensor
	x      *graph.Expr
	axis   int // of x, at which the next entry applies

	picked    []int         // axes of x
	positions []*graph.Expr // along each
	entries   []int         // of the subscript, that picked
}

func (sel *selection) apply(entries starlark.Tuple) error {
	entries, spare, err := sel.convert(entries)
	if err != nil {
		return err
	}
	for k, entry := range entries {
		switch entry := entry.(type) {
		case ellipsis:
			sel.axis += spare
		case span:
			err = sel.slice(entry)
		case *tensor:
			sel.entries = append(sel.entries, k)
			err = sel.pick(entry)
		default:
			sel.x = ops.Reshape(sel.x, slices.Insert(sel.x.Shape(), sel.axis, 1)...)
			sel.axis++
		}
		if err = errors.Join(err, sel.x.Err()); err != nil {
			return err
		}
	}
	if len(sel.picked) > 0 {
		sel.gather()
	}
	return nil
}

// convert makes tensors of the entries that pick, and counts the axes that no entry names.
func (sel *selection) convert(given starlark.Tuple) (entries starlark.Tuple, spare int, err error) {
	entries, spare = slices.Clone(given), len(sel.source.shape)
	ellipses := 0
	for k, entry := range entries {
		switch entry.(type) {
		case starlark.NoneType:
		case ellipsis:
			ellipses++
		case span:
			spare--
		default:
			t, err := sel.source.script.asTensor(entry)
			if err != nil {
				return nil, 0, err
			}
			if entries[k], spare = t, spare-1; t.kind == boolean {
				spare -= len(t.shape) - 1
			}
		}
	}
	if spare < 0 || ellipses > 1 || len(entries) > maxAxes {
		return nil, 0, errors.New("there are too many indices")
	}
	return entries, spare, nil
}

func (sel *selection) slice(sp span) error {
	start, stop, step, err := sp.bounds(sel.x.Shape()[sel.axis])
	if err != nil {
		return err
	}
	if step == 1 {
		sel.x = ops.Slice(sel.x, sel.axis, start, stop)
	} else {
		var positions []int
		for i := start; (stop-i)*step > 0; i += step {
			positions = append(positions, i)
		}
		sel.x, err = ops.Gather(sel.x, sel.axis, positions), sel.source.script.spendNumbers(float64(len(positions)))
	}
	sel.axis++
	return err
}

func (sel *selection) pick(t *tensor) (err error) {
	if sel.mayBeMeantAsMask(t) {
		slog.Warn(t.script.site() + ": " + warnFlagsAsPositions)
	}
	if t.kind == boolean {
		if t, err = sel.unmask(t); err != nil {
			return err
		}
	}
	n := sel.x.Shape()[sel.axis]
	if t.varies { // Take checks each position when the program runs.
		at := t.expr
		if t.script.tracingPlayers > 0 {
			at = ops.Add(at, ops.Scale(ops.Less(at, graph.Scalar(0)), float64(n)))
		}
		t = t.script.symbolic(ops.Take(graph.Const(counting(n)), 0, at))
	} else {
		t = t.script.constant(slices.Clone(t.data), t.shape...)
	}
	for k, v := range t.data {
		i, err := asInt(starlark.Float(v))
		if err != nil {
			return err
		}
		at, inside := position(i, n)
		if !inside {
			return fmt.Errorf("index %d is outside an axis of length %d", i, n)
		}
		t.data[k] = float64(at)
	}
	sel.picked, sel.positions = append(sel.picked, sel.axis), append(sel.positions, t.graph())
	sel.axis++
	return sel.source.script.spendNumbers(float64(len(t.data)))
}

const warnFlagsAsPositions = "a subscript of 0s and 1s is read as positions, since a loaded table holds floats; " +
	"to select by it, write x[flags != 0]"

// mayBeMeantAsMask reports whether t holds floats that are all 0 or 1, in the shape of a mask for
// the next axes. A table of booleans is loaded as such floats, and NumPy would select by it.
func (sel *selection) mayBeMeantAsMask(t *tensor) bool {
	if t.kind != floating || len(t.shape) == 0 || len(t.data) == 0 {
		return false
	}
	axes := sel.x.Shape()[sel.axis:]
	fits := len(t.shape) <= len(axes) && slices.Equal(axes[:len(t.shape)], t.shape)
	return fits && t.flagsAsMask().kind == boolean
}

// unmask merges the axes that a mask covers, and returns the positions at which it holds.
func (sel *selection) unmask(mask *tensor) (*tensor, error) {
	shape, end := sel.x.Shape(), sel.axis+len(mask.shape)
	switch {
	case mask.varies:
		return nil, errors.New("a mask that depends on the variables would give a varying shape: use where")
	case !slices.Equal(shape[sel.axis:end], mask.shape):
		return nil, fmt.Errorf("a mask of shape %v does not fit", mask.shape)
	}
	sel.x = ops.Reshape(sel.x, slices.Replace(shape, sel.axis, end, len(mask.data))...)
	var positions []float64
	for k, v := range mask.data {
		if v != 0 {
			positions = append(positions, float64(k))
		}
	}
	return mask.script.constant(positions, len(positions)), nil
}

// gather merges the picked axes into one and takes from it. The result stands where they did if
// their entries are adjacent, and otherwise first.
func (sel *selection) gather() {
	shape, at := sel.x.Shape(), 0
	if last := len(sel.entries) - 1; sel.entries[last]-sel.entries[0] == last {
		at = sel.picked[0]
	}
	var order, rest []int
	for axis, n := range shape {
		if !slices.Contains(sel.picked, axis) {
			order, rest = append(order, axis), append(rest, n)
		}
	}
	flat, size := sel.positions[0], shape[sel.picked[0]]
	for k, axis := range sel.picked[1:] {
		flat, size = ops.Add(ops.Scale(flat, float64(shape[axis])), sel.positions[k+1]), size*shape[axis]
	}
	merged := ops.Reshape(ops.Transpose(sel.x, slices.Insert(order, at, sel.picked...)...), slices.Insert(slices.Clone(rest), at, size)...)
	sel.x = ops.Reshape(take(merged, at, flat), slices.Insert(rest, at, flat.Shape()...)...)
}

// take is ops.Take, by the faster ops where the positions are known.
func take(x *graph.Expr, axis int, positions *graph.Expr) *graph.Expr {
	if !positions.IsConst() {
		return ops.Take(x, axis, positions)
	}
	known, err := positions.Value()
	if err != nil {
		return graph.Errorf("%w", err)
	}
	list := make([]int, len(known))
	for k, v := range known {
		list[k] = int(v)
	}
	if len(list) == 1 {
		return ops.Slice(x, axis, list[0], list[0]+1)
	}
	return ops.Gather(x, axis, list)
}

// counting returns 0, 1, …, n − 1.
func counting(n int) []float64 {
	numbers := make([]float64, n)
	for i := range numbers {
		numbers[i] = float64(i)
	}
	return numbers
}
