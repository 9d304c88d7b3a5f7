package scenario

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/gradus-go/gradus/internal/table"
)

// table returns finite numbers in the shape that the axes describe, from
// nested lists or from the file that n names. It is empty after a fault.
// Nodes that name the same table share its data, so leave that unchanged.
func (n node) table(axes ...table.Axis) table.Table {
	t, err := n.anyTable().Fit(axes...)
	if !n.checkTable(err) {
		return table.Table{}
	}
	return t
}

// edges returns a table of pairs of different agents, numbered from 0.
func (n node) edges(agents int) [][2]int {
	edges, err := n.anyTable().Edges(agents)
	n.checkTable(err)
	return edges
}

// checkTable is check for a fault in n's table, and names its file if it has one.
func (n node) checkTable(err error) bool {
	if err != nil && n.namesFile() {
		err = fmt.Errorf("%s: %w", n.value.Value, err)
	}
	return n.check(err)
}

func (n node) namesFile() bool {
	_, isNumber := parseNumber(n.value)
	return n.isScalar() && !isNumber
}

// anyTable returns n's table before its shape is known to be right.
func (n node) anyTable() table.Table {
	if !n.expect(!n.isMapping(), "a table: lists of numbers, or the name of a .npy, .npz or .csv file") {
		return table.Table{}
	}
	var key any = n.value
	if n.namesFile() {
		key = n.value.Value
	}
	t, ok := n.doc.tables[key]
	if ok {
		return t
	}
	if n.namesFile() {
		var err error
		t, err = table.Load(n.doc.folder, n.value.Value)
		n.check(err)
	} else {
		t = n.inlineTable()
	}
	if !n.ok() || !n.checkTable(t.CheckFinite()) || !n.reserve(8*float64(len(t.Data))) {
		return table.Table{}
	}
	n.doc.tables[key] = t
	return t
}

// inlineTable takes its shape from the first item at each depth.
func (n node) inlineTable() table.Table {
	var t table.Table
	for y := n.value; y.Kind == yaml.SequenceNode; y = y.Content[0] {
		if t.Shape = append(t.Shape, len(y.Content)); len(y.Content) == 0 {
			break
		}
	}
	t.Data = n.appendNumbers(nil, t.Shape)
	return t
}

func (n node) appendNumbers(dst []float64, shape []int) []float64 {
	if len(shape) == 0 {
		return append(dst, n.number())
	}
	if !n.isList() {
		n.expect(false, fmt.Sprintf("a list of %d, like the first at its depth", shape[0]))
		return dst
	}
	if len(n.value.Content) != shape[0] {
		n.fail("the table is ragged: this list has %d items, but the first at its depth has %d", len(n.value.Content), shape[0])
	}
	for i, y := range n.value.Content {
		if !n.ok() {
			break
		}
		// A number that is in order needs no node, whose path would cost more than parsing it.
		if v, isNumber := parseNumber(y); len(shape) == 1 && isNumber && isFinite(v) {
			dst = append(dst, v)
		} else {
			dst = n.item(i).appendNumbers(dst, shape[1:])
		}
	}
	return dst
}
