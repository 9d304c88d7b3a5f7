package ops_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/solvers"
)

func numbers(v ...float64) *graph.Expr { return graph.Const(v) }

func one(f func(z *graph.Expr) *graph.Expr) func(z *graph.Expr) []*graph.Expr {
	return func(z *graph.Expr) []*graph.Expr { return []*graph.Expr{f(z)} }
}

func distanceTo(target *graph.Expr) func(z *graph.Expr) *graph.Expr {
	return func(z *graph.Expr) *graph.Expr { return ops.Sum(ops.Square(ops.Sub(z, target))) }
}

func cubeRoot(x *graph.Expr) *graph.Expr {
	return ops.Root(func(z *graph.Expr) *graph.Expr { return ops.Sub(ops.Mul(z, ops.Square(z)), x) }, ops.Broadcast(scalar(1), x.Shape()...), nil)
}

// ontoSimplex projects x onto the simplex. The equality is stated so many times over.
func ontoSimplex(x *graph.Expr, scale float64, copies int) *graph.Expr {
	return ops.Minimize(func(z *graph.Expr) *graph.Expr { return ops.Scale(distanceTo(x)(z), scale) }, graph.Zeros(x.Shape()...), &ops.Region{
		Lower:      scalar(0),
		Equalities: one(func(z *graph.Expr) *graph.Expr { return ops.Broadcast(ops.Sub(ops.Sum(z), scalar(1)), copies) }),
	}, nil)
}

func TestRootHasTheDerivativesOfItsClosedForm(t *testing.T) {
	x, at := graph.Var("x", 4), []float64{8, -1e-9, 0.3, 1e12}
	got, want := cubeRoot(x), ops.Mul(x, ops.Pow(ops.Square(x), scalar(-1.0/3)))
	for range 4 {
		out := run(t, x, at, got, want)
		nearEach(t, "the derivative", out[0], out[1], 1e-12)
		got, want = graph.Grad(ops.Sum(got), x)[0], graph.Grad(ops.Sum(want), x)[0]
	}
}

func TestRootOfALinearSystemIsItsSolution(t *testing.T) {
	x, rng := graph.Var("x", 5, 4), seeded(1)
	a, b := ops.Slice(x, 0, 0, 4), ops.Index(x, 0, 4)
	z := ops.Root(func(z *graph.Expr) *graph.Expr { return ops.Sub(ops.MatMul(a, z), b) }, graph.Zeros(4), nil)
	for range 2 {
		at := normals(rng, 20)
		out := run(t, x, at, ops.Hessian(ops.Sum(z), x), ops.Hessian(ops.Sum(ops.Solve(a, b)), x))
		near(t, "the Hessian", out[0], out[1], 1e-11)
	}
}

// onceDifferentiable is eˣ, with a VJP that has no derivative of its own.
type onceDifferentiable struct{ isDerivative bool }

func (onceDifferentiable) String() string                                { return "Exp" }
func (onceDifferentiable) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (op onceDifferentiable) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		if dst[0] = math.Exp(args[0][0]); op.isDerivative {
			dst[0] *= args[1][0]
		}
		return nil
	}
}

func (op onceDifferentiable) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	if op.isDerivative {
		return nil
	}
	return []*graph.Expr{graph.Apply(onceDifferentiable{true}, args[0], g)}
}

func TestRootNeedsOnlyFirstDerivatives(t *testing.T) {
	x := graph.Var("x", 1)
	z := ops.Root(func(z *graph.Expr) *graph.Expr { return ops.Sub(graph.Apply(onceDifferentiable{}, z), x) }, numbers(0), nil)
	near(t, "the logarithm and its slope", slices.Concat(run(t, x, []float64{4}, z, graph.Grad(z, x)[0])...), []float64{math.Log(4), 0.25}, 1e-15)
}

func TestProjectionOntoASimplex(t *testing.T) {
	x := graph.Var("x", 3)
	for _, scale := range []float64{1, 1e-14, 1e12} {
		for copies := 1; copies <= 2; copies++ {
			z := ontoSimplex(x, scale, copies)
			out := run(t, x, []float64{0.9, 0.5, -1}, z, ops.Jacobian(z, x))
			near(t, "the projection", out[0], []float64{0.7, 0.3, 0}, 1e-14)
			near(t, "its Jacobian", out[1], []float64{0.5, -0.5, 0, -0.5, 0.5, 0, 0, 0, 0}, 1e-13)
		}
	}
}

func TestMinimiserFollowsItsBoundsAndConstraints(t *testing.T) {
	x := graph.Var("x", 4)
	entry := func(i int) *graph.Expr { return ops.Index(x, 0, i) }
	z := ops.Minimize(func(z *graph.Expr) *graph.Expr {
		return ops.Add(distanceTo(ops.Mul(entry(0), numbers(-3, 3, 1, 0.5)))(z), ops.Exp(ops.Mean(z)))
	}, graph.Zeros(4), &ops.Region{
		Lower: ops.Sin(entry(1)), Upper: ops.Square(entry(2)),
		Constraints: one(func(z *graph.Expr) *graph.Expr { return ops.Sub(ops.Sum(ops.Square(ops.Slice(z, 0, 2, 4))), entry(3)) }),
	}, nil)
	at := []float64{1, -0.5, 1.1, 0.4}
	got := run(t, x, at, z)[0]
	near(t, "what is active", []float64{got[0], got[1], got[2]*got[2] + got[3]*got[3]}, []float64{math.Sin(-0.5), 1.21, 0.4}, 1e-14)
	checkDerivatives(t, seeded(2), z, x, at, 3)
}

// cournot is the market in which firm i pays zᵢ·(unitᵢ + zᵢ/2 − 10 + 5·mean(z)). With no bound active,
// zᵢ = (10 − unitᵢ − 5·mean(z))/(1 + 5/n).
func cournot(unit *graph.Expr) func(z *graph.Expr) *graph.Expr {
	return func(z *graph.Expr) *graph.Expr {
		return ops.Mul(z, ops.Add(ops.Add(unit, ops.Scale(z, 0.5)), ops.Sub(ops.Scale(ops.Mean(z), 5), scalar(10))))
	}
}

func TestEveryFormOfAGameGivesItsClosedForm(t *testing.T) {
	for _, n := range []int{3, 300} {
		x, players, own := graph.Var("unit", n), slices.Repeat([]int{1}, n), 1+5/float64(n)
		mean := ops.Scale(ops.Sub(scalar(10), ops.Mean(x)), 1/(own+5))
		want := ops.Scale(ops.Sub(ops.Sub(scalar(10), x), ops.Scale(mean, 5)), 1/own)
		for _, game := range []ops.Game{
			{Players: players, Costs: cournot(x)},
			{Players: players, Cost: func(i int, z *graph.Expr) *graph.Expr { return ops.Index(cournot(x)(z), 0, i) }},
			{PseudoGradient: func(z *graph.Expr) *graph.Expr {
				return ops.Add(ops.Add(x, ops.Scale(z, own)), ops.Sub(ops.Scale(ops.Mean(z), 5), scalar(10)))
			}},
		} {
			got := ops.Equilibrium(game, graph.Zeros(n), nil, nil)
			gradient := func(z *graph.Expr) *graph.Expr { return graph.Grad(ops.Sum(ops.Sin(z)), x)[0] }
			out := run(t, x, normals(seeded(3), n), got, want, gradient(got), gradient(want))
			near(t, "the equilibrium", out[0], out[1], 1e-13)
			near(t, "the gradient", out[2], out[3], 1e-12)
		}
	}
}

// networkCosts has each agent weigh a few others, by weights that are not symmetric, so that there is no potential.
func networkCosts(tb testing.TB, push *graph.Expr, neighbours func(i int) []int) func(z *graph.Expr) *graph.Expr {
	n, rng := push.Size(), seeded(4)
	var entries []ops.Entry
	for i := range n {
		others := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(neighbours(i)))), func(j int) bool { return j == i })
		for _, j := range others {
			entries = append(entries, ops.Entry{Row: i, Col: j, Value: (1.2*rng.Float64() - 0.3) / float64(len(others))})
		}
	}
	weights := mustSparse(tb, n, n, entries)
	return func(z *graph.Expr) *graph.Expr {
		return ops.Add(ops.Cosh(z), ops.Mul(z, ops.Sub(ops.SparseMul(weights, ops.Tanh(z)), push)))
	}
}

func onGrid(side int) func(i int) []int {
	return func(i int) []int {
		row, column := i/side, i%side
		return []int{max(row-1, 0)*side + column, min(row+1, side-1)*side + column, row*side + max(column-1, 0), row*side + min(column+1, side-1)}
	}
}

func atRandom(n int) func(i int) []int {
	rng := seeded(5)
	return func(int) []int { return []int{rng.IntN(n), rng.IntN(n), rng.IntN(n), rng.IntN(n)} }
}

// capped returns the equilibrium of n players between 0 and upper, under one cap on their mean.
func capped(costs func(z *graph.Expr) *graph.Expr, n int, upper, mean float64) *graph.Expr {
	return ops.Equilibrium(ops.Game{Players: slices.Repeat([]int{1}, n), Costs: costs}, graph.Zeros(n), &ops.Region{
		Lower: scalar(0), Upper: scalar(upper),
		Constraints: one(func(z *graph.Expr) *graph.Expr { return ops.Sub(ops.Sum(z), scalar(mean*float64(n))) }),
	}, nil)
}

// checkOneSlope compares a derivative with a difference so short that no bound of a large problem comes or goes.
func checkOneSlope(t *testing.T, z, x *graph.Expr, at []float64) {
	t.Helper()
	const h = 1e-6
	loss, v := ops.Sum(ops.Sin(z)), graph.Const(normals(seeded(7), len(at)))
	moved := func(by float64) *graph.Expr {
		return graph.Substitute([]*graph.Expr{loss}, []*graph.Expr{x}, []*graph.Expr{ops.Add(x, ops.Scale(v, by))})[0]
	}
	out := run(t, x, at, ops.Sum(ops.Mul(graph.Grad(loss, x)[0], v)), ops.Scale(ops.Sub(moved(h), moved(-h)), 0.5/h))
	near(t, "the slope", out[0], out[1], 1e-6)
}

func TestLargeNetworkGamesAgreeWithDifferences(t *testing.T) {
	const side = 30 // The grid is factored, and the random network goes to GMRES.
	x := graph.Var("push", side*side)
	for _, neighbours := range []func(int) []int{onGrid(side), atRandom(side * side)} {
		z, at := capped(networkCosts(t, x, neighbours), side*side, 1, 0.2), normals(seeded(6), side*side)
		near(t, "the mean", run(t, x, at, ops.Mean(z))[0], []float64{0.2}, 1e-13)
		checkOneSlope(t, z, x, at)
	}
}

func TestLargeMinimumWithASumOfAllVariables(t *testing.T) {
	x := graph.Var("x", 400)
	z := ops.Minimize(func(z *graph.Expr) *graph.Expr {
		return ops.Add(distanceTo(x)(z), ops.Scale(ops.LogSumExp(z), 50))
	}, graph.Zeros(400), &ops.Region{Lower: scalar(-1)}, nil)
	checkOneSlope(t, z, x, normals(seeded(9), 400))
}

func TestEntropyGivesASoftmaxEvenInItsTail(t *testing.T) {
	x := graph.Var("x", 4)
	z := ops.Minimize(func(p *graph.Expr) *graph.Expr { return ops.Sum(ops.Sub(ops.XLogY(p, p), ops.Mul(p, x))) }, numbers(0.25, 0.25, 0.25, 0.25), &ops.Region{
		Lower: scalar(0), Equalities: one(func(p *graph.Expr) *graph.Expr { return ops.Sub(ops.Sum(p), scalar(1)) }),
	}, nil)
	out := run(t, x, []float64{0, 1, -30, -60}, z, ops.Softmax(x, 0), ops.Jacobian(z, x), ops.Jacobian(ops.Softmax(x, 0), x))
	nearEach(t, "the probability", out[0], out[1], 1e-12)
	nearEach(t, "its slope", out[2], out[3], 1e-9)
}

func TestLargeGameWithLinearCostsHasNoUniqueEquilibrium(t *testing.T) {
	const n = 5000
	x := graph.Var("x")
	z := ops.Equilibrium(ops.Game{PseudoGradient: func(z *graph.Expr) *graph.Expr {
		return ops.Broadcast(ops.Sub(ops.Mean(z), x), n)
	}}, graph.Zeros(n), nil, nil)
	if got := failureOf(t, x, []float64{1}, z); !strings.Contains(got, "not locally unique") {
		t.Error(got)
	}
}

func TestPriceTakersMoveThePrice(t *testing.T) {
	// Each supplies zᵢ = price − xᵢ, and the price is 1 − Σz.
	x := graph.Var("x", 2)
	z := ops.Equilibrium(ops.Game{Players: []int{1, 1}, Costs: func(z *graph.Expr) *graph.Expr {
		return ops.Mul(z, ops.Sub(ops.Add(x, ops.Scale(z, 0.5)), ops.StopGradient(ops.Sub(scalar(1), ops.Sum(z)))))
	}}, graph.Zeros(2), nil, nil)
	near(t, "the Jacobian", run(t, x, []float64{0.1, 0.2}, ops.Jacobian(z, x))[0], []float64{-2.0 / 3, 1.0 / 3, 1.0 / 3, -2.0 / 3}, 1e-14)
}

func TestInnerSolvesCompose(t *testing.T) {
	x, at := graph.Var("x", 2, 2), []float64{0.9, 0.5, 1.3, 1.1}
	for name, y := range map[string]*graph.Expr{
		"vmap": ops.Vmap(func(rows []*graph.Expr) []*graph.Expr { return []*graph.Expr{ontoSimplex(cubeRoot(rows[0]), 1, 1)} }, x)[0],
		"scan": func() *graph.Expr {
			last, _ := ops.Scan(func(carry, row *graph.Expr) (next, y *graph.Expr) { return cubeRoot(ops.Add(carry, row)), nil }, numbers(1, 2), x)
			return last
		}(),
		"in a fixed point": ops.FixedPoint(func(z *graph.Expr) *graph.Expr { return cubeRoot(ops.Add(ops.Scale(z, 0.1), x)) }, x, nil),
		"round a fixed point": ops.Root(func(z *graph.Expr) *graph.Expr {
			return ops.Sub(ops.FixedPoint(func(v *graph.Expr) *graph.Expr { return ops.Add(z, ops.Scale(ops.Sin(v), 0.1)) }, z, nil), x)
		}, x, nil),
		"nested": ops.Minimize(func(z *graph.Expr) *graph.Expr { return distanceTo(ops.Sin(x))(cubeRoot(ops.Add(z, x))) }, graph.Zeros(2, 2), nil, nil),
	} {
		t.Run(name, func(t *testing.T) { checkDerivatives(t, seeded(10), y, x, at, 2) })
	}
}

func TestInnerSolvesSayWhatIsWrong(t *testing.T) {
	x := graph.Var("x", 2) // is (1, 0)
	first := ops.Index(x, 0, 0)
	root := func(start *graph.Expr, f func(z *graph.Expr) *graph.Expr) *graph.Expr { return ops.Root(f, start, nil) }
	game := func(region *ops.Region, costs func(z *graph.Expr) *graph.Expr) *graph.Expr {
		return ops.Equilibrium(ops.Game{Players: []int{1, 1}, Costs: costs}, graph.Zeros(2), region, nil)
	}
	gap := func(z *graph.Expr) *graph.Expr { return ops.Sub(ops.Sum(z), first) }
	for i, c := range []struct {
		want string
		z    *graph.Expr
	}{
		{"no root was found", root(scalar(1), func(z *graph.Expr) *graph.Expr { return ops.Add(ops.Square(z), first) })},
		{"singular", root(scalar(3), func(z *graph.Expr) *graph.Expr { return ops.Square(ops.Sub(z, first)) })},
		{"singular", root(scalar(3), func(z *graph.Expr) *graph.Expr { return ops.Add(ops.Mul(z, ops.Sub(z, scalar(2))), first) })},
		{"singular", cubeRoot(x)},
		{"singular", root(numbers(1, 2), func(z *graph.Expr) *graph.Expr { return ops.Mul(gap(z), numbers(0.1, 0.7)) })},
		{"not locally unique", ops.Minimize(func(z *graph.Expr) *graph.Expr { return ops.Square(ops.Sub(ops.Sum(ops.Square(z)), first)) }, numbers(1, 2), nil, nil)},
		{"flat to second order", ops.Minimize(func(z *graph.Expr) *graph.Expr { return ops.Square(distanceTo(x)(z)) }, numbers(1, 2), nil, nil)},
		{"not locally unique", ops.Minimize(func(z *graph.Expr) *graph.Expr { return ops.Sum(ops.Mul(x, z)) }, graph.Zeros(2), &ops.Region{Lower: scalar(0), Upper: scalar(1)}, nil)},
		{"no minimum", ops.Minimize(func(z *graph.Expr) *graph.Expr { return ops.Neg(distanceTo(x)(z)) }, x, nil, nil)},
		{"no minimum", ops.Minimize(distanceTo(x), x, &ops.Region{Upper: scalar(0), Equalities: one(gap)}, nil)},
		{"bound", ops.Minimize(distanceTo(x), x, &ops.Region{Lower: x, Upper: scalar(0.5)}, nil)},
		{"not locally unique", game(nil, func(z *graph.Expr) *graph.Expr { return ops.Broadcast(ops.Square(gap(z)), 2) })},
		{"player 1 curves downwards", game(nil, func(z *graph.Expr) *graph.Expr { return ops.Mul(ops.Square(ops.Sub(z, x)), numbers(1, -1)) })},
	} {
		if got := failureOf(t, x, []float64{1, 0}, c.z); !strings.Contains(got, c.want) || !strings.HasPrefix(got, "implicit_test.go:") {
			t.Errorf("case %d: got %q, want its line and %q", i, got, c.want)
		}
	}
}

func TestCostMayCurveDownwardsAcrossAConstraint(t *testing.T) {
	// The rectangle of greatest area with z₀ + z₁ = x is a square.
	x := graph.Var("x")
	z := ops.Minimize(func(z *graph.Expr) *graph.Expr { return ops.Neg(ops.Prod(z)) }, numbers(1, 0), &ops.Region{
		Equalities: one(func(z *graph.Expr) *graph.Expr { return ops.Sub(ops.Sum(z), x) }),
	}, nil)
	near(t, "the slopes", run(t, x, []float64{3}, ops.Jacobian(z, x))[0], []float64{0.5, 0.5}, 1e-14)
}

func TestKinkHasTheSlopeOfTheInactiveSide(t *testing.T) {
	x := graph.Var("x", 1)
	for _, region := range []*ops.Region{{Upper: scalar(1)}, {Constraints: one(ops.Log)}} {
		z := ops.Minimize(distanceTo(x), numbers(0.5), region, nil)
		for at, want := range map[float64][]float64{1 - 1e-9: {1 - 1e-9, 1}, 1: {1, 1}, 1 + 1e-9: {1, 0}} {
			near(t, "the minimiser and its slope", slices.Concat(run(t, x, []float64{at}, z, graph.Grad(z, x)[0])...), want, 1e-14)
		}
	}
}

func TestInnerSolveForgetsEarlierRuns(t *testing.T) {
	x := graph.Var("x", 1)
	build := func() *graph.Expr { // It has two minima for a small x, and one for a large one.
		z := ops.Minimize(func(z *graph.Expr) *graph.Expr {
			return ops.Add(ops.Square(ops.Sub(ops.Square(z), scalar(1))), ops.Mul(x, z))
		}, numbers(1), nil, nil)
		return ops.Concat(0, z, graph.Grad(z, x)[0])
	}
	used := build()
	run(t, x, []float64{5}, used)
	near(t, "the result", run(t, x, []float64{0.1}, used)[0], run(t, x, []float64{0.1}, build())[0], 0)
}

// endsAfter is a context that ends once it has been asked so many times.
type endsAfter struct {
	context.Context
	polls int
}

func (c *endsAfter) Err() error {
	if c.polls--; c.polls < 0 {
		return context.Canceled
	}
	return nil
}

func TestInnerSolveStopsAtItsLimits(t *testing.T) {
	x := graph.Var("x", 1)
	for want, settings := range map[error]*ops.SolveSettings{
		context.Canceled:        {Context: &endsAfter{t.Context(), 5}},
		solvers.ErrNotConverged: {MaxIterations: 1},
	} {
		f, err := graph.Objective(ops.Minimize(func(z *graph.Expr) *graph.Expr { return ops.Cosh(ops.Sub(z, x)) }, numbers(20), nil, settings), x)
		if err == nil {
			_, err = f(nil, []float64{1})
		}
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestMisstatedInnerProblems(t *testing.T) {
	start := graph.Zeros(2)
	for want, z := range map[string]*graph.Expr{
		"needs a function":        ops.Root(nil, start, nil),
		"is nil":                  ops.Root(func(*graph.Expr) *graph.Expr { return nil }, start, nil),
		"one number for each":     ops.Root(distanceTo(start), start, nil),
		"the start is empty":      ops.Root(ops.Sin, graph.Zeros(0), nil),
		"not negative":            ops.Root(ops.Sin, start, &ops.SolveSettings{Tolerance: -1}),
		"sum it":                  ops.Minimize(ops.Sin, start, nil, nil),
		"does not broadcast":      ops.Minimize(distanceTo(start), start, &ops.Region{Lower: graph.Zeros(3)}, nil),
		"exactly one":             ops.Equilibrium(ops.Game{}, start, nil, nil),
		"the players own 3":       ops.Equilibrium(ops.Game{Players: []int{1, 2}, Costs: ops.Sin}, start, nil, nil),
		"each of the 1 players":   ops.Equilibrium(ops.Game{Players: []int{2}, Costs: ops.Sin}, start, nil, nil),
		"was not built by this p": ops.Equilibrium(ops.Game{PseudoGradient: ops.Sin}, nil, nil, nil),
	} {
		if err := z.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// BenchmarkEquilibrium times the equilibrium of 10,000 agents, alone and with the gradient in a parameter of each.
// It takes the two in turn, and reports the least time of each.
func BenchmarkEquilibrium(b *testing.B) {
	const side, n = 100, 100 * 100
	x, at := graph.Var("x", n), normals(seeded(11), n)
	for _, game := range []struct {
		name string
		z    *graph.Expr
	}{
		{"aggregative", capped(cournot(ops.Add(x, scalar(3))), n, 10, 0.8)},
		{"grid", capped(networkCosts(b, x, onGrid(side)), n, 1, 0.2)},
		{"random", capped(networkCosts(b, x, atRandom(n)), n, 1, 0.2)},
	} {
		b.Run(game.name, func(b *testing.B) {
			f, err := graph.Objective(ops.Sum(ops.Sin(game.z)), x)
			if err != nil {
				b.Fatal(err)
			}
			milliseconds := func(grad []float64) float64 {
				began := time.Now()
				if _, err := f(grad, at); err != nil {
					b.Fatal(err)
				}
				return 1e3 * time.Since(began).Seconds()
			}
			milliseconds(nil) // compiles
			var solves, gradients []float64
			for grad := make([]float64, n); b.Loop(); {
				solves, gradients = append(solves, milliseconds(nil)), append(gradients, milliseconds(grad))
			}
			b.ReportMetric(slices.Min(solves), "ms/solve")
			b.ReportMetric(slices.Min(gradients), "ms/gradient")
			b.ReportMetric(slices.Min(gradients)/slices.Min(solves), "ratio")
		})
	}
}
