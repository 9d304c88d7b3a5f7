package ops_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

type step = func(*graph.Expr) *graph.Expr

// nearEach compares every entry with its own size.
func nearEach(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	for i, w := range want {
		if got[i] != w && !(math.Abs(got[i]-w) <= tolerance*math.Abs(w)) {
			t.Fatalf("%s[%d] = %v, want %v", what, i, got[i], w)
		}
	}
}

// failureOf returns the message with which e fails at x = at.
func failureOf(t *testing.T, x *graph.Expr, at []float64, e *graph.Expr) string {
	t.Helper()
	p, err := graph.Compile([]*graph.Expr{x}, []*graph.Expr{e})
	if err != nil {
		t.Fatal(err)
	}
	out, err := p.Run(at)
	if err == nil {
		t.Fatalf("got %v, want an error", out)
	}
	return err.Error()
}

// The contraction z = Az + x is solved in units that differ by up to 1e±10 from entry to entry, beside
// a huge entry that converges fast. A linear solve gives the answer, and its transpose the gradient.
func TestFixedPointDoesNotDependOnUnits(t *testing.T) {
	const n = 5
	for seed := range uint64(40) {
		rng := seeded(seed)
		a, at, weights := mat.NewDense(n, n, normals(rng, n*n)), normals(rng, n), normals(rng, n)
		rate := []float64{0.5, 0.9, 0.995}[seed%3]
		a.Scale(rate/mat.Norm(a, math.Inf(1)), a)
		clear(a.RawRowView(0))
		a.Set(0, 0, rate) // entry 0 is slow and on its own
		units := make([]float64, n)
		for i := range units {
			units[i] = math.Pow(10, float64(10*(rng.IntN(3)-1)))
		}

		x, unit := graph.Var("x", n), graph.Const(units)
		all := ops.FixedPoint(func(all *graph.Expr) *graph.Expr {
			z := ops.Div(ops.Slice(all, 0, 0, n), unit)
			huge := ops.Add(ops.Scale(ops.Slice(all, 0, n, n+1), 0.1), scalar(1e25))
			return ops.Concat(0, ops.Mul(unit, ops.Add(ops.MatMul(graph.FromMatrix(a), z), x)), huge)
		}, ops.Broadcast(scalar(float64(seed%2)), n+1), nil)
		z := ops.Div(ops.Slice(all, 0, 0, n), unit)
		loss := ops.Add(ops.MatMul(z, graph.Const(weights)), ops.Scale(ops.Index(all, 0, n), 1e15))
		got := run(t, x, at, z, graph.Grad(loss, x)[0])

		var system mat.Dense
		system.Sub(mat.NewDiagDense(n, slices.Repeat([]float64{1}, n)), a)
		var want, gradient mat.VecDense
		if want.SolveVec(&system, mat.NewVecDense(n, at)) != nil || gradient.SolveVec(system.T(), mat.NewVecDense(n, weights)) != nil {
			t.Fatal("the system is singular")
		}
		nearEach(t, fmt.Sprint("seed ", seed, ": z"), got[0], want.RawVector().Data, 1e-9)
		nearEach(t, fmt.Sprint("seed ", seed, ": the gradient"), got[1], gradient.RawVector().Data, 1e-9)
	}
}

func TestFixedPointTakesAMaskOfAnySize(t *testing.T) {
	x, at := graph.Var("x", 2, 2), []float64{1, 0, 0, 0.5}
	p := graph.Const([]float64{0.9, 0.1, 0.2, 0.8, 0.5, 0.5, 0.3, 0.7}, 2, 2, 2)
	masked := func(mask float64) []float64 {
		rewards := ops.Add(x, graph.Const([]float64{0, 0, 0, mask}, 2, 2))
		q := ops.FixedPoint(func(q *graph.Expr) *graph.Expr {
			return ops.Add(rewards, ops.Scale(ops.Transpose(ops.MatMul(p, ops.LogSumExp(q, 1))), 0.99))
		}, graph.Zeros(2, 2), nil)
		first := ops.Index(ops.Reshape(q, 4), 0, 0)
		return slices.Concat(run(t, x, at, first, graph.Grad(first, x)[0])...)
	}
	want := masked(-inf)
	near(t, "the value", want[:1], []float64{73.5394}, 1e-6)
	for _, mask := range []float64{-1e9, -1e30} {
		nearEach(t, "the value and gradient", masked(mask), want, 1e-11)
	}
}

// An entry that is the difference of two others never gets closer to zero than their rounding errors.
func TestFixedPointAllowsForCancellation(t *testing.T) {
	for seed := range uint64(20) {
		const n = 30
		rng := seeded(seed)
		a, x := graph.Const(normals(rng, n*n), n, n), graph.Var("x", n)
		all := ops.FixedPoint(func(all *graph.Expr) *graph.Expr {
			z, gap := ops.Index(all, 0, 0), ops.Index(all, 0, 1)
			next := ops.Add(ops.Sub(ops.Scale(ops.MatMul(a, z), 0.02), ops.Scale(z, 0.8)), x)
			return ops.Stack(0, next, ops.Sub(next, z), ops.Scale(gap, 3))
		}, graph.Zeros(3, n), nil)
		near(t, "the gaps", run(t, x, normals(rng, n), ops.Slice(all, 0, 1, 3))[0], make([]float64, 2*n), 1e-11)
	}
}

func TestFixedPointNamesWhatWentWrong(t *testing.T) {
	x := graph.Var("x")
	beside := func(small step) *graph.Expr { // the small entry fails beside a huge one that converges
		return ops.FixedPoint(func(z *graph.Expr) *graph.Expr {
			return ops.Stack(0, scalar(1e20), small(ops.Index(z, 0, 1)))
		}, graph.Const([]float64{0, 1}), nil)
	}
	for advice, small := range map[string]step{
		"allow more steps": func(z *graph.Expr) *graph.Expr { return ops.Add(z, ops.Scale(ops.Sub(x, z), 1e-6)) },
		"damp it":          func(z *graph.Expr) *graph.Expr { return ops.Sub(ops.Scale(x, 2), z) },
		"start closer":     func(z *graph.Expr) *graph.Expr { return ops.Add(z, ops.Scale(x, 1e-12)) },
	} {
		if got := failureOf(t, x, []float64{2}, beside(small)); !strings.Contains(got, advice) || !strings.Contains(got, "entry 1") {
			t.Errorf("got %q, want %q", got, advice)
		}
	}
}

func twoStateChain(x *graph.Expr) *graph.Expr {
	a, b := ops.Index(x, 0, 0), ops.Index(x, 0, 1)
	return ops.Reshape(ops.Stack(0, ops.Sub(scalar(1), a), a, b, ops.Sub(scalar(1), b)), 2, 2)
}

func TestStationaryDistributionHasItsDerivatives(t *testing.T) {
	x, at := graph.Var("x", 2), []float64{0.3, 0.1}
	chain := twoStateChain(x)
	p := ops.Index(ops.FixedPoint(func(p *graph.Expr) *graph.Expr { return ops.MatMul(p, chain) }, graph.Const([]float64{0.5, 0.5}), nil), 0, 0)
	derivatives := func(y *graph.Expr) []float64 {
		hessian := ops.Hessian(y, x)
		return slices.Concat(run(t, x, at, y, graph.Grad(y, x)[0], hessian, graph.Grad(ops.Sum(hessian), x)[0])...)
	}
	nearEach(t, "p and its derivatives", derivatives(p), derivatives(ops.Div(ops.Index(x, 0, 1), ops.Sum(x))), 1e-9)
}

// Each limit depends on the start, and some on the way there. Many steps of Scan are the reference.
func TestFixedPointDifferentiatesItsLimit(t *testing.T) {
	x := graph.Var("x", 4)
	stay := ops.Sigmoid(ops.Slice(x, 0, 0, 2))
	leave := ops.Sub(scalar(1), stay)
	part := func(v *graph.Expr, k int) *graph.Expr { return ops.Index(v, 0, k) }
	zero, one := scalar(0), scalar(1)
	ruin := ops.Reshape(ops.Stack(0,
		one, zero, zero, zero,
		part(stay, 0), zero, part(leave, 0), zero,
		zero, part(stay, 1), zero, part(leave, 1),
		zero, zero, zero, one), 4, 4)
	for name, step := range map[string]step{
		"an absorbing chain": func(p *graph.Expr) *graph.Expr { return ops.MatMul(p, ruin) },
		"consensus": func(z *graph.Expr) *graph.Expr {
			return ops.Add(z, ops.Mul(part(stay, 0), ops.Sub(ops.Mean(z), z)))
		},
		"the arithmetic-geometric mean": func(z *graph.Expr) *graph.Expr {
			return ops.Stack(0, ops.Mean(z), ops.Exp(ops.Mean(ops.Log(z))), part(z, 0), part(z, 1))
		},
		"an epidemic": func(z *graph.Expr) *graph.Expr {
			infected := ops.Mul(part(stay, 0), ops.Mul(part(z, 0), part(z, 1)))
			cured := ops.Mul(part(stay, 1), part(z, 1))
			return ops.Add(z, ops.Stack(0, ops.Neg(infected), ops.Sub(infected, cured), cured, zero))
		},
	} {
		t.Run(name, func(t *testing.T) {
			start, at := ops.Softmax(x, 0), []float64{0.1, 0.5, -0.3, 0.2}
			unrolled, _ := ops.Scan(func(z, _ *graph.Expr) (_, _ *graph.Expr) { return step(z), nil }, start, graph.Zeros(300))
			derivatives := func(z *graph.Expr) []float64 {
				y := ops.Sum(ops.Sin(ops.Mul(z, graph.Const([]float64{1, 2, 3, 4}))))
				return slices.Concat(run(t, x, at, z, graph.Grad(y, x)[0], ops.Hessian(y, x), graph.JVP(z, x, x))...)
			}
			near(t, "the limit and its derivatives", derivatives(ops.FixedPoint(step, start, nil)), derivatives(unrolled), 1e-10)
		})
	}
}

func TestLimitWithNoDerivativeIsAnErrorWhoseAdviceWorks(t *testing.T) {
	chain, at := graph.Var("P", 2, 2), []float64{0.7, 0.3, 0.1, 0.9}
	limit := func(step step) *graph.Expr {
		return ops.Index(ops.FixedPoint(step, graph.Const([]float64{0.5, 0.5}), nil), 0, 0)
	}
	plain := limit(func(p *graph.Expr) *graph.Expr { return ops.MatMul(p, chain) })
	if got := failureOf(t, chain, at, graph.Grad(plain, chain)[0]); !strings.Contains(got, "no derivative") || !strings.Contains(got, "sum(p·P)") {
		t.Errorf("got %q", got)
	}
	advised := limit(func(p *graph.Expr) *graph.Expr { return ops.Div(ops.MatMul(p, chain), ops.Sum(ops.MatMul(p, chain))) })
	checkDerivatives(t, seeded(1), advised, chain, at, 2)
}

func TestFixedPointTellsATinyLimitFromZero(t *testing.T) {
	x := graph.Var("x", 3)
	z := ops.FixedPoint(func(z *graph.Expr) *graph.Expr { return ops.Add(ops.Scale(z, 0.5), x) }, graph.Const([]float64{1, 1, 1}), nil)
	nearEach(t, "z", run(t, x, []float64{0, 1e-80, 1}, z)[0], []float64{0, 2e-80, 2}, 1e-12)
}

// Plain iteration would need 300,000 steps at this discount, for the value and again for the gradient.
func TestSlowestModeIsExtrapolated(t *testing.T) {
	const discount, states, actions = 0.9999, 7, 3
	rng := seeded(1)
	r, p := graph.Var("r", states, actions), randomTransitions(rng, states, actions)
	iterated := ops.FixedPoint(func(q *graph.Expr) *graph.Expr {
		return ops.Add(r, ops.Reshape(ops.SparseMul(p, ops.Scale(ops.LogSumExp(q, 1), discount)), states, actions))
	}, graph.Zeros(states, actions), &ops.FixedPointSettings{MaxSteps: 5000})
	at := normals(rng, states*actions)
	both := func(q *graph.Expr) []float64 { return slices.Concat(run(t, r, at, q, graph.Grad(ops.Sum(q), r)[0])...) }
	nearEach(t, "Q and the gradient", both(iterated), both(ops.SoftBellman(p, r, discount, 1)), 1e-8)
}

// The iterates head geometrically for x, and come to rest in a trap on the way.
func TestFixedPointDoesNotJumpAKink(t *testing.T) {
	x := graph.Var("x")
	z := ops.FixedPoint(func(z *graph.Expr) *graph.Expr {
		trapped := ops.Less(ops.Abs(ops.Sub(z, scalar(5.5))), scalar(0.5))
		return ops.Where(trapped, z, ops.Add(ops.Scale(z, 0.99), ops.Scale(x, 0.01)))
	}, scalar(0), nil)
	share := 1 - math.Pow(0.99, 69) // the first to pass a half
	nearEach(t, "z and its slope", slices.Concat(run(t, x, []float64{10}, z, graph.Grad(z, x)[0])...), []float64{10 * share, share}, 1e-12)
}

// Each step is geometric at first, towards a point that it never reaches. Many steps of Scan are the reference.
func TestFixedPointDoesNotJumpABend(t *testing.T) {
	x := graph.Var("x")
	bump := func(z *graph.Expr) *graph.Expr { return ops.Exp(ops.Neg(ops.Square(ops.Sub(z, x)))) }
	ramp := func(z *graph.Expr, from float64) *graph.Expr { return ops.Maximum(ops.Sub(z, scalar(from)), scalar(0)) }
	for name, drift := range map[string]step{
		"a bump": func(z *graph.Expr) *graph.Expr { return ops.Sub(ops.Sub(scalar(10), z), ops.Scale(bump(z), 8)) },
		"a switch": func(z *graph.Expr) *graph.Expr {
			return ops.Mul(ops.Sub(scalar(10), z), ops.Tanh(ops.Scale(ops.Sub(x, z), 5)))
		},
		"a tent": func(z *graph.Expr) *graph.Expr {
			tent := ops.Sub(ops.Add(ramp(z, 4), ramp(z, 6)), ops.Scale(ramp(z, 5), 2))
			return ops.Sub(ops.Sub(scalar(10), z), ops.Mul(ops.Scale(x, 2), tent))
		},
	} {
		step := func(z *graph.Expr) *graph.Expr { return ops.Add(z, ops.Scale(drift(z), 0.01)) }
		unrolled, _ := ops.Scan(func(z, _ *graph.Expr) (_, _ *graph.Expr) { return step(z), nil }, scalar(-5), graph.Zeros(5000))
		both := func(z *graph.Expr) []float64 {
			return slices.Concat(run(t, x, []float64{5}, z, graph.Grad(z, x)[0])...)
		}
		nearEach(t, name, both(ops.FixedPoint(step, scalar(-5), nil)), both(unrolled), 1e-10)
	}
}

// Both iterations fall by more than 1e32 on their way to √a, and zero is a trap for each.
func TestFixedPointFallsFarWithoutVanishing(t *testing.T) {
	a := graph.Var("a")
	heron := func(z *graph.Expr) *graph.Expr { return ops.Scale(ops.Add(z, ops.Div(a, z)), 0.5) }
	root := func(z *graph.Expr) *graph.Expr { return ops.Sqrt(ops.Mul(ops.Sqrt(a), z)) }
	for _, step := range []step{heron, root} {
		for _, c := range []struct{ a, start float64 }{{2, 1e40}, {1e-80, 1}} {
			z := ops.FixedPoint(step, scalar(c.start), nil)
			want := []float64{math.Sqrt(c.a), 0.5 / math.Sqrt(c.a)}
			nearEach(t, "√a and its slope", slices.Concat(run(t, a, []float64{c.a}, z, graph.Grad(z, a)[0])...), want, 1e-10)
		}
	}
}

// Each limit is a billion times smaller than the terms that make it, whose rounding leaves many entries
// going back and forth between two values.
func TestFixedPointAllowsForCancellingConstants(t *testing.T) {
	const n = 2000
	x, at := graph.Var("x", n), normals(seeded(1), n)
	limit := 1e-9
	z := ops.FixedPoint(func(z *graph.Expr) *graph.Expr {
		return ops.Add(ops.Sub(ops.Sub(x, ops.Scale(z, 0.9)), x), scalar(1.9*limit))
	}, ops.Broadcast(scalar(1), n), nil)
	near(t, "z", run(t, x, at, z)[0], slices.Repeat([]float64{limit}, n), 1e-14)
}

// Each limit is √x or x, but the iterates' own derivatives are all zero.
func TestStepThatOnlySeemsToConserveIsAnErrorWhoseAdviceWorks(t *testing.T) {
	x := graph.Var("x")
	newton := func(z *graph.Expr) *graph.Expr { return ops.Scale(ops.Add(z, ops.Div(x, z)), 0.5) }
	bisection := ops.Mean(ops.FixedPoint(func(ends *graph.Expr) *graph.Expr {
		middle := ops.Mean(ends)
		above := ops.Greater(ops.Square(middle), x)
		return ops.Where(ops.Equal(above, graph.Const([]float64{0, 1})), middle, ends)
	}, graph.Const([]float64{0, 3}), nil))
	for name, z := range map[string]*graph.Expr{
		"a guard": ops.FixedPoint(func(z *graph.Expr) *graph.Expr {
			return ops.Where(ops.Less(ops.Abs(ops.Sub(ops.Square(z), x)), scalar(1e-12)), z, newton(z))
		}, scalar(2), nil),
		"a triple root": ops.FixedPoint(func(z *graph.Expr) *graph.Expr {
			return ops.Sub(z, ops.Scale(ops.Pow(ops.Sub(z, x), scalar(3)), 0.1))
		}, scalar(4), nil),
		"bisection": bisection,
	} {
		if got := failureOf(t, x, []float64{4}, graph.Grad(z, x)[0]); !strings.Contains(got, "Newton's") {
			t.Errorf("%s: got %q", name, got)
		}
	}
	advised := ops.FixedPoint(newton, ops.StopGradient(bisection), nil)
	nearEach(t, "the slope", run(t, x, []float64{4}, graph.Grad(advised, x)[0])[0], []float64{0.25}, 1e-12)
}

func TestFixedPointLeavesAnUnstablePoint(t *testing.T) {
	x := graph.Var("x")
	for _, offset := range []float64{1e-12, 1e-14} {
		z := ops.FixedPoint(func(z *graph.Expr) *graph.Expr {
			return ops.Add(scalar(1), ops.Tanh(ops.Mul(x, ops.Sub(z, scalar(1)))))
		}, scalar(1+offset), nil)
		nearEach(t, "z", run(t, x, []float64{2}, z)[0], []float64{1.957504024077}, 1e-11)
	}
}
