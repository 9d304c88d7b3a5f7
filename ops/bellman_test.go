package ops_test

import (
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func TestUnreachableTrapChangesNothing(t *testing.T) {
	p, err := ops.NewSparse(6, 3, []ops.Entry{
		{Row: 0, Col: 0, Value: 1}, {Row: 1, Col: 1, Value: 1},
		{Row: 2, Col: 0, Value: 0.5}, {Row: 2, Col: 1, Value: 0.5}, {Row: 3, Col: 0, Value: 1},
		{Row: 4, Col: 2, Value: 1}, {Row: 5, Col: 2, Value: 1},
	})
	if err != nil {
		t.Fatal(err)
	}
	x := graph.Var("x", 3, 2)
	y := ops.Index(ops.Reshape(ops.SoftBellman(p, x, 0.99, 0.1), -1), 0, 0)
	at := func(trap float64) [][]float64 {
		return run(t, x, []float64{0, 0, 1, 0, trap, trap}, y, graph.Grad(y, x)[0])
	}
	for _, trap := range []float64{-1e9, -1e15, 1e15, -1e300} {
		got := at(trap)
		near(t, "the value", got[0], []float64{65.56299}, 1e-7)
		near(t, "the gradient", got[1], at(0)[1], 1e-10)
	}
}
