package structure

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

const (
	// longestSet is the most variables that a set lists. A larger one is taken to hold all.
	longestSet = 2000
	// analysisBudget bounds the numbers that an analysis writes or reads, and so its memory.
	// Past it, every element is taken to depend on every variable.
	analysisBudget = 100_000_000
)

// A setID names a set of variables, so that the many elements which share one need no copy of it.
type setID int32

const noVariables, allVariables setID = 0, 1

// elementSets gives the set of each element of an expression.
type elementSets struct {
	each   []setID // nil if all have the common one
	common setID
}

func (s elementSets) at(k int) setID {
	if s.each == nil {
		return s.common
	}
	return s.each[k]
}

// A dependence finds the elements of x on which each element of an expression depends, by passing sets of
// indices forwards through the graph. It errs only by listing too many, as it does for an op that it does not know.
type dependence struct {
	x     *graph.Expr
	sets  [][]int32 // by setID, each sorted
	known map[*graph.Expr]elementSets
	spent int
	// ofValues asks what can change an element's value, and not only what gives it a derivative.
	ofValues bool

	seenIn  []int // the last union that each variable has joined
	unions  int
	members []int32
	last    struct { // neighbouring elements often take the same union
		parts []setID
		id    setID
	}
}

func newDependence(x *graph.Expr) *dependence {
	all, own := make([]int32, x.Size()), make([]setID, x.Size())
	d := &dependence{x: x, sets: [][]int32{nil, all}, seenIn: make([]int, len(all))}
	for i := range all {
		all[i], own[i] = int32(i), setID(len(d.sets))
		d.sets = append(d.sets, all[i:i+1])
	}
	d.known = map[*graph.Expr]elementSets{x: {each: own}}
	return d
}

// rows returns the columns of each row of ∂y/∂x that may not be zero. Rows share their slices.
func (d *dependence) rows(y *graph.Expr) [][]int32 {
	sets, rows := d.of(y), make([][]int32, y.Size())
	for k := range rows {
		rows[k] = d.sets[sets.at(k)]
	}
	return rows
}

func (d *dependence) of(e *graph.Expr) elementSets {
	sets, known := d.known[e]
	if known || e.IsConst() || e.Op() == nil || e.Size() == 0 {
		return sets
	}
	args, depends := make([]elementSets, len(e.Args())), false
	for i, arg := range e.Args() {
		args[i] = d.of(arg)
		depends = depends || args[i].each != nil || args[i].common != noVariables
	}
	if depends {
		sets = elementSets{common: allVariables}
		if d.spent += e.Size(); d.spent < analysisBudget {
			sets = d.through(e, args)
		}
	}
	d.known[e] = sets
	return sets
}

// through applies the rule of e's op to the sets of its arguments.
func (d *dependence) through(e *graph.Expr, args []elementSets) elementSets {
	var form fuse.Form
	if former, ok := e.Op().(fuse.Former); ok {
		form = former.Form()
	}
	first := e.Args()[0]
	switch form.Kind {
	case fuse.Reshape:
		return args[0]
	case fuse.Map:
		return d.throughMap(e, form.Code, args)
	case fuse.Transpose:
		return picked(args[0], transposeIndex(first.Shape(), form.Perm))
	case fuse.Take:
		return picked(args[0], takeIndex(first.Shape(), form))
	case fuse.Scatter:
		return d.merged(args[0], takeIndex(e.Shape(), form), e.Size())
	case fuse.Reduce:
		return d.merged(args[0], broadcastIndex(e.Shape(), first.Shape()), e.Size())
	case fuse.Concat:
		return concatenated(e, form.Axis, args)
	case fuse.MatMul:
		return d.throughMatMul(e, form.Transposed, args)
	}
	var parts []setID
	for _, arg := range args {
		parts = append(append(parts, arg.common), arg.each...)
	}
	return elementSets{common: d.union(parts)}
}

func (d *dependence) throughMap(e *graph.Expr, code kernel.Code, args []elementSets) elementSets {
	if stepwise := code == kernel.Greater || code == kernel.Equal || code == kernel.Sign; stepwise && !d.ofValues {
		return elementSets{}
	}
	if code == kernel.Where && !d.ofValues {
		args[0] = elementSets{}
	}
	for i, arg := range e.Args() {
		if args[i].each != nil && arg.Size() != e.Size() {
			args[i] = picked(args[i], broadcastIndex(arg.Shape(), e.Shape()))
		}
	}
	each, parts := make([]setID, e.Size()), make([]setID, len(args))
	for k := range each {
		for i, arg := range args {
			parts[i] = arg.at(k)
		}
		each[k] = d.union(parts)
	}
	for _, arg := range e.Args() {
		if code != kernel.Mul && code != kernel.MulZero {
			break
		}
		if mask := valuesWithZeros(arg); mask != nil {
			for k, from := range broadcastIndex(arg.Shape(), e.Shape()) {
				if mask[from] == 0 {
					each[k] = noVariables
				}
			}
		}
	}
	return elementSets{each: each}
}

// valuesWithZeros returns the values of a constant tensor of which some are zero, and otherwise nil.
func valuesWithZeros(e *graph.Expr) []float64 {
	if !e.IsConst() || e.Size() == 1 {
		return nil
	}
	if values, err := e.Value(); err == nil && slices.Contains(values, 0) {
		return values
	}
	return nil
}

// throughMatMul gives each element the sets of its row of the one factor and its
// column of the other, but for the terms in which a constant factor is zero.
func (d *dependence) throughMatMul(e *graph.Expr, transposed [2]bool, args []elementSets) elementSets {
	shape := e.Shape()
	batch, rows, cols := shape[:len(shape)-2], shape[len(shape)-2], shape[len(shape)-1]
	left, right := newLines(e.Args()[0], batch, transposed[0]), newLines(e.Args()[1], batch, !transposed[1])
	var leftMask, rightMask []float64
	if terms := e.Size() * left.length; d.spent+terms < analysisBudget/2 {
		leftMask, rightMask = valuesWithZeros(e.Args()[0]), valuesWithZeros(e.Args()[1])
	}
	var parts []setID
	wholeLines := [2]map[int]setID{{}, {}} // by their first elements
	unionOf := func(side int, line, other strided, mask []float64) setID {
		if id, known := wholeLines[side][line.first]; known || args[side].each == nil {
			return max(id, args[side].common)
		}
		parts = parts[:0]
		for k := range left.length {
			if mask == nil || mask[other.at(k)] != 0 {
				parts = append(parts, args[side].each[line.at(k)])
			}
		}
		id := d.union(parts)
		if mask == nil {
			wholeLines[side][line.first] = id
		}
		return id
	}
	each := make([]setID, e.Size())
	for k := range each {
		b := k / (rows * cols)
		row, column := left.line(b, k/cols%rows), right.line(b, k%cols)
		each[k] = d.union([]setID{unionOf(0, row, column, rightMask), unionOf(1, column, row, leftMask)})
	}
	return elementSets{each: each}
}

// picked gives element k the set of element from[k].
func picked(sets elementSets, from []int) elementSets {
	if sets.each == nil {
		return sets
	}
	each := make([]setID, len(from))
	for k, i := range from {
		each[k] = sets.each[i]
	}
	return elementSets{each: each}
}

// merged gives each of size elements the union of the sets of the elements k whose to[k] it is.
func (d *dependence) merged(sets elementSets, to []int, size int) elementSets {
	parts, each := make([][]setID, size), make([]setID, size)
	for k, i := range to {
		parts[i] = append(parts[i], sets.at(k))
	}
	for i := range each {
		each[i] = d.union(parts[i])
	}
	return elementSets{each: each}
}

func concatenated(e *graph.Expr, axis int, args []elementSets) elementSets {
	outer, _ := fuse.Around(e.Shape(), axis)
	each, exprs := make([]setID, 0, e.Size()), e.Args()
	for block := range outer {
		for i, arg := range args {
			length := exprs[i].Size() / outer
			for k := range length {
				each = append(each, arg.at(block*length+k))
			}
		}
	}
	return elementSets{each: each}
}

func (d *dependence) union(parts []setID) setID {
	largest, several := noVariables, false
	for _, id := range parts {
		several = several || id != largest && id != noVariables && largest != noVariables
		if len(d.sets[id]) > len(d.sets[largest]) {
			largest = id
		}
	}
	if !several || largest == allVariables {
		return largest
	}
	if !slices.Equal(parts, d.last.parts) {
		d.last.parts, d.last.id = append(d.last.parts[:0], parts...), d.newUnion(parts, largest)
	}
	return d.last.id
}

func (d *dependence) newUnion(parts []setID, largest setID) setID {
	d.unions, d.members = d.unions+1, d.members[:0]
	for k, id := range parts {
		if k > 0 && id == parts[k-1] {
			continue
		}
		for _, i := range d.sets[id] {
			if d.seenIn[i] != d.unions {
				d.seenIn[i], d.members = d.unions, append(d.members, i)
			}
		}
		if d.spent += len(d.sets[id]); len(d.members) > longestSet || d.spent > analysisBudget {
			return allVariables
		}
	}
	if len(d.members) == len(d.sets[largest]) {
		return largest
	}
	slices.Sort(d.members)
	d.sets = append(d.sets, slices.Clone(d.members))
	return setID(len(d.sets) - 1)
}
