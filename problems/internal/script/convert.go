package script

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// asList returns v as a sequence if it is a list, a tuple or a range.
func asList(v starlark.Value) (starlark.Indexable, bool) {
	switch v.(type) {
	case *tensor, starlark.String, starlark.Bytes:
		return nil, false
	}
	list, ok := v.(starlark.Indexable)
	return list, ok
}

// asTensor converts a number, a tensor, or nested lists of them.
func (s *Script) asTensor(v starlark.Value) (*tensor, error) { return s.convert(v, 0) }

func (s *Script) convert(v starlark.Value, depth int) (*tensor, error) {
	switch v := v.(type) {
	case *tensor:
		return v, nil
	case starlark.Bool:
		return &tensor{script: s, data: []float64{indicator(bool(v))}, kind: boolean}, nil
	case starlark.Int:
		return &tensor{script: s, data: []float64{float64(v.Float())}, kind: integer}, nil
	case starlark.Float:
		return s.constant([]float64{float64(v)}), nil
	}
	list, ok := asList(v)
	switch {
	case !ok:
		return nil, fmt.Errorf("got %s, want a number, a list of numbers or an array", v.Type())
	case depth >= maxAxes:
		return nil, fmt.Errorf("lists are nested past the limit of %d axes", maxAxes)
	}
	if err := s.spend(float64(list.Len())); err != nil {
		return nil, err
	}
	rows := make([]*tensor, list.Len())
	for i := range rows {
		var err error
		if rows[i], err = s.convert(list.Index(i), depth+1); err != nil {
			return nil, err
		}
		if !slices.Equal(rows[i].shape, rows[0].shape) {
			return nil, fmt.Errorf("the list is ragged: item 0 has shape %v, and item %d has shape %v", rows[0].shape, i, rows[i].shape)
		}
	}
	return s.stack(rows)
}

// stack joins tensors of one shape along a new first axis.
func (s *Script) stack(rows []*tensor) (*tensor, error) {
	if len(rows) == 0 {
		return s.constant(nil, 0), nil
	}
	t := s.constant(nil, append([]int{len(rows)}, rows[0].shape...)...)
	if slices.ContainsFunc(rows, func(row *tensor) bool { return row.varies }) {
		if len(rows) > graph.MaxNodes {
			return nil, graph.ErrTooLarge
		}
		t = s.symbolic(ops.Stack(0, graphs(rows)...))
	} else if err := s.spendNumbers(float64(len(rows)) * float64(len(rows[0].data))); err != nil {
		return nil, err
	}
	t.kind = boolean
	for _, row := range rows {
		if t.kind = promote(t.kind, row.kind); !t.varies {
			t.data = append(t.data, row.data...)
		}
	}
	return t, nil
}

func graphs(tensors []*tensor) []*graph.Expr {
	exprs := make([]*graph.Expr, len(tensors))
	for i, t := range tensors {
		exprs[i] = t.graph()
	}
	return exprs
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
