package script

import (
	"math/bits"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	define("operator_product", "transitions emissions initial sequences", numbers, operatorProduct)
}

// operatorProduct drops the axis of sequences if it is given only one.
func operatorProduct(c *call) *graph.Expr {
	model := ops.HMM{Transitions: c.expr(0), Emissions: c.expr(1), Initial: c.expr(2)}
	if rows := c.fixedRows(3); rows != nil {
		return c.scoreByLength(model, rows)
	}
	sequences := c.expr(3)
	if len(sequences.Shape()) == 1 {
		return ops.Index(ops.OperatorProduct(model, ops.Stack(0, sequences)), -1, 0)
	}
	return ops.OperatorProduct(model, sequences)
}

// fixedRows returns the rows of an argument that is a list of fixed vectors of any lengths, or else nil.
func (c *call) fixedRows(i int) [][]float64 {
	list, ok := asList(c.args[i])
	if !ok || list.Len() == 0 || isNumber(list.Index(0)) || !c.check(c.spend(length(list))) {
		return nil
	}
	rows := make([][]float64, list.Len())
	for k := range rows {
		row := c.convert(i, list.Index(k))
		if row.varies || len(row.shape) != 1 {
			return nil
		}
		rows[k] = row.data
	}
	return rows
}

// scoreByLength scores together the sequences whose lengths are within a factor of two, so that one
// long sequence does not pad all the others.
func (c *call) scoreByLength(model ops.HMM, rows [][]float64) *graph.Expr {
	var groups [bits.UintSize][]int
	for k, row := range rows {
		group := bits.Len(uint(max(1, len(row))))
		groups[group] = append(groups[group], k)
	}
	var scores []*graph.Expr
	place, placed := make([]int, len(rows)), 0
	for _, group := range groups {
		var members [][]float64
		for _, k := range group {
			members, place[k] = append(members, rows[k]), placed
			placed++
		}
		if members != nil {
			scores = append(scores, ops.OperatorProduct(model, c.padded(members)))
		}
	}
	if len(scores) == 1 {
		return scores[0]
	}
	return ops.Gather(ops.Concat(-1, scores...), -1, place)
}

// padded returns the rows as a matrix, with −1 after the end of each.
func (c *call) padded(rows [][]float64) *graph.Expr {
	longest := 1
	for _, row := range rows {
		longest = max(longest, len(row))
	}
	if !c.check(c.spendNumbers(float64(len(rows)) * float64(longest))) {
		return graph.Scalar(0)
	}
	padded := slices.Repeat([]float64{-1}, len(rows)*longest)
	for k, row := range rows {
		copy(padded[k*longest:], row)
	}
	return graph.Const(padded, len(rows), longest)
}
