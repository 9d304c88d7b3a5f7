package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
)

// rowSumTolerance is how far from 1 a row of probabilities may sum. It admits thirds written as 0.333.
const rowSumTolerance = 1.001e-3

// stochasticRows rescales rows of probabilities, laid end to end, to sum to 1.
type stochasticRows struct {
	name    string
	start   []int32 // where each row begins, and last their total length
	actions int     // how many rows a state has, or 0 for a chain
	ended   []bool  // by state: whether its rows are empty on purpose. It may be nil.
}

// rescale sets dst to the rescaled rows, or names one that is no distribution. NaN passes.
func (s *stochasticRows) rescale(dst, values []float64) error {
	for i := range len(s.start) - 1 {
		if s.ended != nil && s.ended[i/s.actions] {
			continue
		}
		row := values[s.start[i]:s.start[i+1]]
		sum := kernel.Sum(row)
		if math.Abs(sum-1) > rowSumTolerance || slices.Min(row) < 0 {
			return fmt.Errorf("the transitions from %s are not probabilities: they sum to %v, or one is negative", s.origin(i), sum)
		}
		for k, v := range row {
			dst[int(s.start[i])+k] = v / sum
		}
	}
	return nil
}

func (s *stochasticRows) origin(row int) string {
	if s.actions == 0 {
		return fmt.Sprintf("state %d", row)
	}
	return fmt.Sprintf("state %d under action %d", row/s.actions, row%s.actions)
}

func (s *stochasticRows) String() string                              { return s.name }
func (*stochasticRows) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (s *stochasticRows) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error { return s.rescale(dst, args[0]) }
}

// VJP of p = x/Σx is (g − Σg·p)/Σx.
func (s *stochasticRows) VJP(g, p *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	rows := len(s.start) - 1
	rowOf := make([]int, 0, g.Size())
	for i := range rows {
		for range s.start[i+1] - s.start[i] {
			rowOf = append(rowOf, i)
		}
	}
	rowSums := func(x *graph.Expr) *graph.Expr { return Gather(ScatterAdd(x, 0, rowOf, rows), 0, rowOf) }
	return []*graph.Expr{Div(Sub(g, rowSums(times(p, g))), rowSums(args[0]))}
}
