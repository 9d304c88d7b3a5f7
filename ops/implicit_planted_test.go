package ops_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// A planted is a random monotone problem, with the field sinh(y − solution) + H·y + q, bounds
// below, and constraints A·y ≤ b. Its q is chosen to make a given point the solution.
type planted struct {
	solution, lower, q, b []float64
	h, a                  *graph.Expr
}

// plant draws a problem. If it is degenerate, constraints repeat, and some that are active have no multiplier.
func plant(rng *rand.Rand, symmetric, degenerate bool) planted {
	n, m := 1+rng.IntN(8), 1+rng.IntN(5)
	p, a := planted{solution: normals(rng, n), q: make([]float64, n)}, normals(rng, m*n)
	multiplier := func() float64 {
		if degenerate && rng.IntN(2) == 0 {
			return 0
		}
		return 0.1 + rng.Float64()
	}
	free := 0
	for i, y := range p.solution {
		if p.lower = append(p.lower, y); rng.IntN(4) == 0 {
			p.q[i] = multiplier()
		} else {
			p.lower[i], free = y-1, free+1
		}
	}
	for row := range slices.Chunk(a, n) {
		if degenerate && rng.IntN(3) == 0 {
			copy(row, a[:n])
		}
		b, lambda := 1.0, 0.0
		if rng.IntN(2) == 0 && (degenerate || free > 0) {
			b, lambda, free = 0, multiplier(), free-1
		}
		for i, v := range row {
			b, p.q[i] = b+v*p.solution[i], p.q[i]-lambda*v
		}
		p.b = append(p.b, b)
	}
	root := graph.Const(normals(rng, n*n), n, n)
	p.h, p.a = ops.MatMul(root, ops.Transpose(root)), graph.Const(a, m, n)
	if !symmetric {
		p.h = ops.Add(p.h, ops.Sub(root, ops.Transpose(root)))
	}
	return p
}

func TestPlantedSolutionsInMixedUnits(t *testing.T) {
	for seed := range seeds(40) {
		rng, symmetric, degenerate := seeded(seed), seed%2 == 0, seed%4 < 2
		p := plant(rng, symmetric, degenerate)
		units := func(n int) *graph.Expr {
			powers := make([]float64, n)
			for i := range powers {
				powers[i] = math.Pow10(rng.IntN(7) - 3)
			}
			return graph.Const(powers)
		}
		n := len(p.q)
		q, solution, ofZ, ofCost, ofConstraints := graph.Var("q", n), graph.Const(p.solution), units(n), units(1), units(len(p.b))
		linear := ops.Sub(q, ops.MatMul(p.h, solution))
		region := &ops.Region{Lower: ops.Mul(graph.Const(p.lower), ofZ), Constraints: one(func(z *graph.Expr) *graph.Expr {
			return ops.Mul(ofConstraints, ops.Sub(ops.MatMul(p.a, ops.Div(z, ofZ)), graph.Const(p.b)))
		})}
		z := ops.Equilibrium(ops.Game{PseudoGradient: func(z *graph.Expr) *graph.Expr {
			y := ops.Div(z, ofZ)
			return ops.Mul(ops.Div(ofCost, ofZ), ops.Add(ops.Sinh(ops.Sub(y, solution)), ops.Add(ops.MatMul(p.h, y), linear)))
		}}, graph.Zeros(n), region, nil)
		if symmetric {
			z = ops.Minimize(func(z *graph.Expr) *graph.Expr {
				y := ops.Div(z, ofZ)
				quadratic := ops.Mul(y, ops.Add(ops.Scale(ops.MatMul(p.h, y), 0.5), linear))
				return ops.Mul(ofCost, ops.Sum(ops.Add(ops.Cosh(ops.Sub(y, solution)), quadratic)))
			}, graph.Zeros(n), region, nil)
		}
		y := ops.Div(z, ofZ)
		near(t, "the solution", run(t, q, p.q, y)[0], p.solution, 1e-11)
		if !degenerate {
			checkOneSlope(t, y, q, p.q)
		}
	}
}
