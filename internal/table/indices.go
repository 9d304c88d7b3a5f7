package table

import (
	"fmt"
	"math"
	"slices"
)

var (
	transitionAxes = []Axis{{Name: "entry"}, {Name: "column", Size: 4, Columns: []string{
		"state|s|from|fromstate|source|src|current|currentstate",
		"action|a|act",
		"next|nextstate|statenext|s'|snext|sprime|sp|s2|ns|to|tostate|target|dst|dest|destination|successor",
		"probability|p|prob|pr|proba|value|weight",
	}}}
	edgeAxes = []Axis{{Name: "edge"}, {Name: "end", Size: 2, Columns: []string{"from|source|src", "to|target|dst"}}}
)

// Edges returns the rows of t as pairs of different nodes of a connected graph, numbered from 0.
func (t Table) Edges(nodes int) ([][2]int, error) {
	if t.text != nil && t.text.numbered && t.Shape[0] < nodes {
		// Too few rows would be left to connect the graph if the first, "0,1", were pandas' header.
		layout := *t.text
		layout.numbered, t.text = false, &layout
	}
	t, err := t.Fit(edgeAxes...)
	if err != nil {
		return nil, err
	}
	edges := make([][2]int, t.Shape[0])
	for row := range edges {
		for end := range 2 {
			if edges[row][end], err = index(t.Data[2*row+end], "agent", nodes); err != nil {
				return nil, fmt.Errorf("%s: %w", t.where(row), err)
			}
		}
		if edges[row][0] == edges[row][1] {
			return nil, fmt.Errorf("%s: the edge joins agent %d to itself; remove the self-loop", t.where(row), edges[row][0])
		}
	}
	return edges, nil
}

// Transitions calls visit for each entry of a transition table that is not
// zero, and returns the number of actions. The table is dense, in the order
// [action][state][next], or has rows of state, action, next and probability.
func (t Table) Transitions(states int, visit func(state, action, next int, p float64)) (actions int, err error) {
	if len(t.Shape) != 3 {
		if actions, err = t.sparseTransitions(states, visit); err != nil {
			return 0, fmt.Errorf("%w (transitions are rows of state, action, next, probability, "+
				"or have shape (actions, %d, %[2]d) in the order [action][state][next])", err, states)
		}
		return actions, nil
	}
	if t, err = t.Fit(Axis{Name: "action"}, Axis{Name: "state", Size: states}, Axis{Name: "next", Size: states}); err != nil {
		return 0, err
	}
	for s := range states {
		for a := range t.Shape[0] {
			for next, p := range t.Data[(a*states+s)*states:][:states] {
				if p != 0 {
					visit(s, a, next, p)
				}
			}
		}
	}
	return t.Shape[0], nil
}

func (t Table) sparseTransitions(states int, visit func(state, action, next int, p float64)) (actions int, err error) {
	if t.text != nil && t.text.numbered && t.Shape[1] == 4 { // 3 is no probability, so the row is pandas' header.
		t = t.pick(1, count(4))
	}
	if t.Shape == nil || t.text == nil && t.Shape[len(t.Shape)-1] != 4 {
		return 0, fmt.Errorf("the table has shape %s", formatShape(t.Shape))
	}
	if t, err = t.Fit(transitionAxes...); err != nil {
		return 0, err
	}
	row := 0
	for entry := range slices.Chunk(t.Data, 4) {
		var at [3]int
		for i, bound := range [...]int{states, MaxNumbers, states} {
			if at[i], err = index(entry[i], [...]string{"state", "action", "next state"}[i], bound); err != nil {
				return 0, fmt.Errorf("%s: %w", t.where(row), err)
			}
		}
		if entry[3] != 0 {
			visit(at[0], at[1], at[2], entry[3])
		}
		actions = max(actions, at[1]+1)
		row++
	}
	return actions, nil
}

// index returns v as a whole number below n.
func index(v float64, what string, n int) (int, error) {
	switch {
	case v != math.Trunc(v):
		return 0, fmt.Errorf("%s %g is not a whole number", what, v)
	case v < 0 || v >= float64(n):
		return 0, fmt.Errorf("%s %g is out of range: numbering starts at 0 and ends at %d", what, v, n-1)
	}
	return int(v), nil
}
