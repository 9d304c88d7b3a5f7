package ops_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func residualOf(t *testing.T, e *graph.Expr) float64 {
	t.Helper()
	_, err := e.Value()
	var unconverged interface{ Residual() float64 }
	if !errors.As(err, &unconverged) {
		t.Fatalf("got %v, want a residual", err)
	}
	return unconverged.Residual()
}

func TestFixedPointThatMissesItsToleranceIsAnError(t *testing.T) {
	affine := func(slope float64) func(*graph.Expr) *graph.Expr {
		return func(z *graph.Expr) *graph.Expr { return ops.Add(ops.Scale(z, slope), scalar(1)) }
	}
	early := ops.FixedPoint(affine(0.9), scalar(0), &ops.FixedPointSettings{MaxSteps: 4})
	near(t, "the residual", []float64{residualOf(t, early)}, []float64{0.6561}, 1e-12)
	residualOf(t, ops.FixedPoint(affine(2), scalar(0), nil))

	// z = 2z + a holds at the start, but its adjoint runs away.
	a := graph.Var("a")
	unstable := ops.FixedPoint(func(z *graph.Expr) *graph.Expr { return ops.Add(ops.Scale(z, 2), a) }, scalar(-1), nil)
	residualOf(t, graph.Substitute(graph.Grad(unstable, a), []*graph.Expr{a}, []*graph.Expr{scalar(1)})[0])
}

func TestFixedPointDerivativesAtAnyScale(t *testing.T) {
	a := graph.Var("a")
	z := ops.FixedPoint(func(z *graph.Expr) *graph.Expr { return ops.Add(ops.Mul(a, z), scalar(1)) }, scalar(0), nil)
	for _, scale := range []float64{1e-30, 1, 1e30} { // z = 1/(1 − a)
		first := graph.Grad(ops.Scale(z, scale), a)[0]
		second := graph.Grad(first, a)[0]
		derivatives := ops.Scale(ops.Stack(0, first, second, graph.Grad(second, a)[0]), 1/scale)
		near(t, "the derivatives", run(t, a, []float64{0.9}, derivatives)[0], []float64{100, 2000, 60_000}, 1e-12)
	}
}

func TestFixedPointOfTinyValues(t *testing.T) {
	z := ops.FixedPoint(func(z *graph.Expr) *graph.Expr { return ops.Add(ops.Scale(z, 0.9), scalar(1e-20)) }, scalar(0), nil)
	got, err := ops.Scale(z, 1e19).Value()
	if err != nil {
		t.Fatal(err)
	}
	near(t, "z", got, []float64{1}, 1e-12)
}

func TestLoopsNest(t *testing.T) {
	x := graph.Var("x", 3, 2)
	last, ys := ops.Scan(func(carry, row *graph.Expr) (next, y *graph.Expr) {
		z := ops.FixedPoint(func(z *graph.Expr) *graph.Expr {
			inner, _ := ops.Scan(func(c, r *graph.Expr) (_, _ *graph.Expr) { return ops.Sin(ops.Add(c, r)), nil }, z, x)
			return ops.Add(ops.Scale(inner, 0.3), ops.Mul(carry, row))
		}, row, nil)
		return ops.Tanh(z), carry
	}, ops.Index(x, 0, 1), x)
	checkDerivatives(t, seeded(1), ops.Add(last, ys), x, normals(seeded(2), 6), 2)
}

func TestScanMatchesItsUnrolling(t *testing.T) {
	x, at := graph.Var("x", 4, 2), normals(seeded(1), 8)
	step := func(carry, row *graph.Expr) (next, y *graph.Expr) {
		return ops.Gather(ops.Sin(ops.Mul(carry, row)), 0, []int{1, 0}), ops.Mul(ops.Sum(carry), ops.Sum(x))
	}
	carry, rows := ops.Index(x, 0, 0), []*graph.Expr{}
	last, ys := ops.Scan(step, carry, x)
	for k := range 4 {
		var y *graph.Expr
		carry, y = step(carry, ops.Index(x, 0, k))
		rows = append(rows, y)
	}
	third := func(e *graph.Expr) []float64 {
		loss := ops.Sum(ops.Square(e))
		hessian := ops.Hessian(loss, x)
		return slices.Concat(run(t, x, at, e, hessian, graph.Grad(ops.Sum(hessian), x)[0])...)
	}
	near(t, "Scan", third(ops.Concat(0, last, ys)), third(ops.Concat(0, carry, ops.Stack(0, rows...))), 1e-12)

	none, _ := ops.Scan(step, ops.Index(x, 0, 0), graph.Zeros(0, 2))
	near(t, "no steps", run(t, x, at, graph.Grad(ops.Sum(none), x)...)[0], []float64{1, 1, 0, 0, 0, 0, 0, 0}, 0)
}

func TestSoftBellmanAtASmallTemperature(t *testing.T) {
	r := graph.Var("r", 1, 2)
	q := ops.SoftBellman(mustSparse(t, 2, 1, []ops.Entry{{0, 0, 1}, {1, 0, 1}}), r, 0.9, 0.001)
	v := ops.Scale(ops.LogSumExp(ops.Scale(q, 1000)), 0.001)
	for _, c := range [][]float64{{1, 0, 10, 10, 0}, {1, 1, 10.0069314718, 5, 5}, {1, -inf, 10, 10, 0}} {
		near(t, "V and its gradient", slices.Concat(run(t, r, c[:2], v, graph.Grad(v, r)[0])...), c[2:], 1e-11)
	}
}

func TestSoftBellmanMatchesFixedPoint(t *testing.T) {
	for seed, discount := range []float64{0, 0.5, 0.95, 0.999} {
		for _, temperature := range []float64{0.001, 0.3} {
			rng := seeded(uint64(seed))
			r, p := graph.Var("r", 7, 3), randomTransitions(rng, 7, 3)
			iterated := ops.FixedPoint(func(q *graph.Expr) *graph.Expr {
				v := ops.LogSumExp(ops.Scale(q, 1/temperature), 1)
				return ops.Add(r, ops.Reshape(ops.SparseMul(p, ops.Scale(v, discount*temperature)), 7, 3))
			}, r, nil)
			at, weights := normals(rng, 21), graph.Const(normals(rng, 21), 7, 3)
			derivatives := func(q *graph.Expr) [][]float64 {
				loss := ops.Sum(ops.Mul(q, weights))
				return run(t, r, at, q, graph.Grad(loss, r)[0], graph.HVP(loss, r, weights), graph.JVP(q, r, weights))
			}
			want := derivatives(iterated)
			for k, got := range derivatives(ops.SoftBellman(p, r, discount, temperature)) {
				near(t, []string{"Q", "the gradient", "the HVP", "the JVP"}[k], got, want[k], 1e-7)
			}
		}
	}
}

// twoTypes makes a model of 2 types, 3 states and 2 symbols from 27 numbers. The start is shared.
func twoTypes(x *graph.Expr) ops.HMM {
	return ops.HMM{
		Transitions: ops.Softmax(ops.Reshape(ops.Slice(x, 0, 0, 18), 2, 3, 3), 2),
		Emissions:   ops.Exp(ops.Reshape(ops.Slice(x, 0, 18, 24), 3, 2)),
		Initial:     ops.Softmax(ops.Slice(x, 0, 24, 27), 0),
	}
}

// unrolled returns a sequence's likelihood under each type.
func unrolled(m ops.HMM, sequence []int) *graph.Expr {
	belief := ops.Broadcast(m.Initial, 2, 1, 3)
	for t, symbol := range sequence {
		if t > 0 {
			belief = ops.MatMul(belief, m.Transitions)
		}
		belief = ops.Mul(belief, ops.Index(m.Emissions, 1, symbol))
	}
	return ops.Sum(belief, 1, 2)
}

func TestOperatorProductsMatchTheirUnrolling(t *testing.T) {
	x, at := graph.Var("x", 27), normals(seeded(1), 27)
	m := twoTypes(x)
	same := func(got, want *graph.Expr) {
		t.Helper()
		both := func(e *graph.Expr) []float64 {
			return slices.Concat(run(t, x, at, e, ops.Jacobian(e, x), graph.Grad(ops.Norm(e), x)[0])...)
		}
		near(t, got.String(), both(got), both(want), 1e-12)
	}
	batch := ops.OperatorProduct(m, graph.Const([]float64{0, 1, 1, 0, 1, -1, -1, -1}, 2, 4))
	same(batch, ops.Log(ops.Stack(1, unrolled(m, []int{0, 1, 1, 0}), unrolled(m, []int{1}))))

	count, sequence, err := ops.PossibleSequences(m, 3)
	if count != 8 || err != nil {
		t.Fatal(count, err)
	}
	var all []*graph.Expr
	for k := range count {
		all = append(all, unrolled(m, sequence(k)))
	}
	same(ops.ExactOperatorProduct(m, 3), ops.Stack(1, all...))

	if err := ops.ExactOperatorProduct(m, 60).Err(); !errors.Is(err, ops.ErrTooManySequences) {
		t.Errorf("2⁶⁰ sequences gave %v", err)
	}
}

func TestLongSequenceDoesNotUnderflow(t *testing.T) {
	e := graph.Var("e", 1, 2)
	one := graph.Const([]float64{1})
	logLikelihood := ops.OperatorProduct(ops.HMM{Transitions: ops.Reshape(one, 1, 1), Emissions: e, Initial: one}, graph.Zeros(1, 2000))
	near(t, "the value and gradient", slices.Concat(run(t, e, []float64{0.5, 0.5}, logLikelihood, graph.Grad(logLikelihood, e)[0])...),
		[]float64{-2000 * math.Ln2, 4000, 0}, 1e-13)
}
