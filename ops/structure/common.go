package structure

import (
	"fmt"
	"math"

	"github.com/gradus-go/gradus/graph"
)

// MergeCommon returns the expressions with their common subexpressions made one. A game that is stated player by
// player repeats its sums over all players, and each copy would be an auxiliary variable with a long row of its own.
//
// The method is value numbering: two expressions are the same if one op, which a form describes, takes the same arguments.
func MergeCommon(exprs []*graph.Expr) []*graph.Expr {
	m := merger{numbers: map[*graph.Expr]int{}, byKey: map[string]int{}}
	merged := make([]*graph.Expr, len(exprs))
	for i, e := range exprs {
		number := m.number(e)
		merged[i] = m.values[number]
	}
	return merged
}

type merger struct {
	numbers map[*graph.Expr]int
	byKey   map[string]int
	values  []*graph.Expr // the expression that stands for each number
}

func (m *merger) number(e *graph.Expr) int {
	if number, known := m.numbers[e]; known {
		return number
	}
	key, value := m.describe(e)
	number, known := m.byKey[key]
	if !known {
		number, m.byKey[key], m.values = len(m.values), len(m.values), append(m.values, value)
	}
	m.numbers[e] = number
	return number
}

// describe returns a key that only expressions equal to e have, and e on the arguments that stand for its own.
func (m *merger) describe(e *graph.Expr) (key string, value *graph.Expr) {
	identity := fmt.Sprintf("%p", e)
	switch {
	case e.Err() != nil:
		return identity, e
	case e.IsConst() && e.Op() == nil && e.Size() == 1:
		if values, err := e.Value(); err == nil {
			return fmt.Sprint(e.Shape(), math.Float64bits(values[0])), e
		}
		return identity, e
	case e.IsConst() || e.Op() == nil:
		return identity, e
	}
	var numbers []int
	var from, to []*graph.Expr
	for _, arg := range e.Args() {
		number := m.number(arg)
		if numbers = append(numbers, number); !arg.IsConst() {
			from, to = append(from, arg), append(to, m.values[number])
		}
	}
	value = graph.Substitute([]*graph.Expr{e}, from, to)[0]
	if form := formOf(e); form.Kind != 0 {
		return fmt.Sprintf("%T %v %v %v %v", e.Op(), e.Op(), form, e.Shape(), numbers), value
	}
	return identity, value
}
