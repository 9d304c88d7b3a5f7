package game

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/solvers"
)

func TestAllCostsAgreeWithCostsOneByOne(t *testing.T) {
	const n = 6
	rng := rand.New(rand.NewPCG(1, 2))
	random := func(count int) []float64 {
		v := make([]float64, count)
		for i := range v {
			v[i] = 0.1 + rng.Float64()
		}
		return v
	}
	links := random(n * n)
	clear(links[3:11])
	matrix, two := graph.Const(links, n, n), graph.Scalar(2)
	for name, of := range map[string]func(x *graph.Expr) *graph.Expr{
		"mean":     func(x *graph.Expr) *graph.Expr { return ops.Mul(x, ops.Exp(ops.Mean(x, 0))) },
		"share":    func(x *graph.Expr) *graph.Expr { return ops.Div(x, ops.Sum(x)) },
		"variance": func(x *graph.Expr) *graph.Expr { return ops.Mul(x, ops.Sum(ops.Square(ops.Sub(x, ops.Mean(x))))) },
		"network":  func(x *graph.Expr) *graph.Expr { return ops.Mul(x, ops.MatMul(matrix, x)) },
		"gram":     func(x *graph.Expr) *graph.Expr { return ops.MatMul(x, ops.Transpose(x)) },
		"pieces": func(x *graph.Expr) *graph.Expr {
			return ops.Softplus(ops.Concat(1, ops.Sigmoid(x), ops.Mul(x, ops.Gather(x, 0, []int{1, 1, 0, 5, 4, 2}))))
		},
		"condition": func(x *graph.Expr) *graph.Expr { return ops.Where(ops.Greater(x, ops.Mean(x)), two, ops.Sum(x)) },
		"held":      func(x *graph.Expr) *graph.Expr { return ops.Mul(x, ops.StopGradient(ops.Sum(x))) },
		"broadcast": func(x *graph.Expr) *graph.Expr { return ops.Broadcast(ops.Square(ops.Sum(x, 0)), n, 2) },
		"max":       func(x *graph.Expr) *graph.Expr { return ops.Mul(x, ops.Max(x)) },
	} {
		t.Run(name, func(t *testing.T) {
			all := func(x *graph.Expr) *graph.Expr { return ops.Sum(of(ops.Reshape(x, n, 2)), 1) }
			players, held, moved := slices.Repeat([]int{2}, n), random(2*n), random(2*n)
			together := &General{Players: players, AllCosts: all}
			if c, err := together.build(); err != nil || (c.Deviated == nil) != (name == "max") {
				t.Fatalf("all but a maximum should take one backward pass; the error is %v", err)
			}
			results := func(g *General) []float64 {
				field, err := g.PseudoGradient()
				deviation, err2 := g.Deviation(held)
				if err != nil || err2 != nil {
					t.Fatal(err, err2)
				}
				out := make([]float64, 4*n)
				value, err := deviation(out[:2*n], moved)
				if err2 := field(out[2*n:], held); err != nil || err2 != nil {
					t.Fatal(err, err2)
				}
				return append(out, value)
			}
			want := results(&General{Players: players, Cost: func(i int, x *graph.Expr) *graph.Expr { return ops.Slice(all(x), 0, i, i+1) }})
			if got := results(together); !floats.EqualApprox(got, want, 1e-12) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

// doubleWell has the stationary points −1, 0 and 1 for each player, of which 0 is a maximum.
func doubleWell(players int) *General {
	return &General{Players: slices.Repeat([]int{1}, players), AllCosts: func(x *graph.Expr) *graph.Expr {
		return ops.Square(ops.Sub(ops.Square(x), graph.Scalar(1)))
	}}
}

func TestOnePlayerOnAMaximumIsFoundAmongMany(t *testing.T) {
	start := slices.Repeat([]float64{1}, 40)
	start[7] = 0
	e, err := doubleWell(40).Solve(t.Context(), start, &solvers.Settings{GameMethod: solvers.SparseNewton})
	if err == nil || e.Status != solvers.Stalled || math.Abs(e.Gains[7]-1) > 1e-9 {
		t.Errorf("got %+v, %v, want a gain of 1 for player 7", e, err)
	}
}

func TestRestartsListOnlyCertifiedEquilibria(t *testing.T) {
	e, err := doubleWell(1).Solve(t.Context(), []float64{0.9}, &solvers.Settings{GameMethod: solvers.LocalNewton, Starts: 30})
	if err != nil || len(e.Optima) != 2 || !floats.EqualApprox([]float64{e.X[0], e.Optima[0].X[0], e.Optima[1].X[0]}, []float64{1, 1, -1}, 1e-9) {
		t.Errorf("got %+v, %v, want 1 and then −1", e, err)
	}
}

func TestSparseNewtonKeepsEachPlayersUnits(t *testing.T) {
	// The equilibrium is (4/3, 2/3) times the units, whatever the scales of the costs.
	units, scales := graph.Const([]float64{1e5, 1e-5}), graph.Const([]float64{1e-6, 1e6})
	g := &General{Players: []int{1, 1}, Lower: []float64{0}, AllCosts: func(x *graph.Expr) *graph.Expr {
		u := ops.Div(x, units)
		target := ops.Add(graph.Const([]float64{1, 0}), ops.Scale(ops.Gather(u, 0, []int{1, 0}), 0.5))
		return ops.Mul(scales, ops.Square(ops.Sub(u, target)))
	}}
	e, err := g.Solve(t.Context(), nil, &solvers.Settings{GameMethod: solvers.SparseNewton})
	if err != nil || !floats.EqualApprox([]float64{e.X[0] / 1e5, e.X[1] / 1e-5}, []float64{4.0 / 3, 2.0 / 3}, 1e-8) {
		t.Errorf("got %+v, %v", e, err)
	}
}
