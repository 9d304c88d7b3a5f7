package fuse

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// A column has one number for each row of a loop. It is computed from other columns, loaded, or
// read where it lies.
type column struct {
	code kernel.Code
	args []*column
	load func(dst []float64, firstRow int)
	operand
	uses    int
	emitted bool
}

var zeroColumn = operand{place: uniform, data: []float64{0}}

// splitter takes the nodes of one loop apart into columns.
type splitter struct {
	computed map[*node][]*column
	read     map[reading][]*column
}

type reading struct {
	node         *node
	rows, stride int
}

// columnsOf returns the columns of n in row-major order. Where the loop reduces n, each still has to
// be folded over the rows.
func (s *splitter) columnsOf(n *node) []*column {
	if n.indexed() {
		return indexedColumns(n)
	}
	result := []int{1}
	if n.axis != flat {
		result = oneRow(n.shape, n.axis)
	}
	args, shapes := make([][]*column, len(n.args)), make([][]int, len(n.args))
	for i := range n.args {
		args[i], shapes[i] = s.argument(n, i), oneRow(n.along(i))
	}
	broadcast := Form{Kind: Map, Code: kernel.Copy}
	switch f := n.form; {
	case f.Kind == Reduce:
		return combine(f.Code, args[0], moves(broadcast, shapes[0], result), Size(result))
	case f.Kind == Scatter:
		f.Kind = Take
		return combine(kernel.Add, args[0], moves(f, shapes[0], result), Size(result))
	case f.Kind != Map || n.broadcasts():
		return pick(slices.Concat(args...), moves(f, result, shapes...))
	}
	out := make([]*column, Size(result))
	for c := range out {
		out[c] = &column{code: n.form.Code}
	}
	for i := range args {
		for c, a := range pick(args[i], moves(broadcast, result, shapes[i])) {
			out[c].args = append(out[c].args, a)
		}
	}
	return out
}

func oneRow(shape []int, axis int) []int {
	shape = slices.Clone(shape)
	shape[axis] = 1
	return shape
}

// moves returns which element of the joined arguments lands at each place of the result, by running
// a form that only moves data on the elements' own numbers.
func moves(f Form, result []int, shapes ...[]int) []float64 {
	args, next := make([][]float64, len(shapes)), 0.0
	for i, shape := range shapes {
		for range Size(shape) {
			args[i] = append(args[i], next)
			next++
		}
	}
	from := make([]float64, Size(result))
	_ = Plain(f, result, shapes)(from, args) // plain kernels do not fail
	return from
}

func pick(columns []*column, from []float64) []*column {
	out := make([]*column, len(from))
	for c, k := range from {
		out[c] = columns[int(k)]
	}
	return out
}

// combine folds each column into the one of count results that to names for it.
func combine(code kernel.Code, columns []*column, to []float64, count int) []*column {
	out := make([]*column, count)
	for k, c := range columns {
		if sofar := out[int(to[k])]; sofar != nil {
			c = &column{code: code, args: []*column{sofar, c}}
		}
		out[int(to[k])] = c
	}
	for c := range out {
		if out[c] == nil {
			out[c] = &column{operand: zeroColumn}
		}
	}
	return out
}

// argument returns the columns of n's argument i.
func (s *splitter) argument(n *node, i int) []*column {
	a := n.args[i].node
	if columns, ok := s.computed[a]; ok {
		return columns
	}
	shape, axis := n.along(i)
	_, stride := Around(shape, axis)
	key := reading{a, shape[axis], stride}
	if s.read[key] == nil {
		starts, step := a.storedColumns(shape[axis], stride)
		for _, data := range starts {
			s.read[key] = append(s.read[key], readColumn(data, shape[axis], step))
		}
	}
	return s.read[key]
}

func readColumn(data []float64, rows, stride int) *column {
	switch {
	case rows == 1:
		return &column{operand: operand{place: uniform, data: data[:1]}}
	case stride == 1:
		return &column{operand: operand{place: memory, data: data}}
	}
	return &column{load: func(dst []float64, first int) { loadStrided(dst, data[first*stride:], stride) }}
}

// indexedColumns returns the columns of a Take or Scatter along the loop's axis. A scatter is turned
// round: each row sums what is sent to it, so that no two threads write one place.
func indexedColumns(n *node) (out []*column) {
	index := n.form.Index
	starts, stride := n.args[0].node.storedColumns(n.args[0].shape[n.axis], n.stride)
	for _, data := range starts {
		c := &column{}
		switch {
		case index.list == nil:
			c = readColumn(data[index.first*stride:], n.rows, stride)
		case n.form.Kind == Take:
			c.load = func(dst []float64, first int) { loadGathered(dst, data, index.list.at[first:], stride) }
		default:
			from := index.list.sources(n.rows)
			c.load = func(dst []float64, first int) { loadSummed(dst, data, from.Start[first:], from.Index, stride) }
		}
		out = append(out, c)
	}
	for len(out) < Size(n.shape)/n.rows { // a scatter of nothing
		out = append(out, &column{operand: zeroColumn})
	}
	return out
}
