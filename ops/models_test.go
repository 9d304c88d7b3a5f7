package ops_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// sameDerivatives compares two expressions in their values, and in their first three derivatives
// along random directions.
func sameDerivatives(t *testing.T, what string, got, want, x *graph.Expr, at []float64, tolerance float64) {
	t.Helper()
	orders := 3
	if testing.Short() {
		orders = 2
	}
	derivatives := func(y *graph.Expr) [][]float64 {
		rng, outputs := seeded(7), []*graph.Expr{y}
		for range orders {
			weights := ops.Reshape(graph.Const(normals(rng, y.Size())), y.Shape()...)
			y = graph.Grad(ops.Sum(ops.Mul(y, weights)), x)[0]
			outputs = append(outputs, y)
		}
		return run(t, x, at, outputs...)
	}
	wanted := derivatives(want)
	for order, values := range derivatives(got) {
		near(t, fmt.Sprintf("%s: derivative %d", what, order), values, wanted[order], tolerance)
	}
}

func failsWith(t *testing.T, want string, y, x *graph.Expr, at ...float64) {
	t.Helper()
	p, err := graph.Compile([]*graph.Expr{x}, []*graph.Expr{y})
	if err == nil {
		_, err = p.Run(at)
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// valueIteration repeats the Bellman update. The last state may be terminal, and a factor of 0
// in allowed forbids an action.
func valueIteration(m ops.MDP, allowed *graph.Expr, steps int) *graph.Expr {
	states := m.Rewards.Shape()[0]
	goesOn := slices.Repeat([]float64{1}, states)
	for _, s := range m.Terminal {
		goesOn[s] = 0
	}
	q, _ := ops.Scan(func(q, _ *graph.Expr) (_, _ *graph.Expr) {
		v := ops.Mul(m.Temperature, ops.Log(ops.Sum(ops.Mul(allowed, ops.Exp(ops.Div(q, m.Temperature))), 1)))
		ahead := ops.Sum(ops.Mul(m.Transitions, ops.Mul(v, graph.Const(goesOn))), 2)
		return ops.Add(m.Rewards, ops.Mul(m.Discount, ahead)), nil
	}, m.Rewards, graph.Zeros(steps))
	return q
}

func TestSoftBellmanInEveryArgument(t *testing.T) {
	x, at := graph.Var("x", 42), normals(seeded(3), 42)
	allowed := graph.Const([]float64{1, 1, 1, 0, 1, 1, 1, 1}, 4, 2)
	base := ops.MDP{
		Transitions: ops.Softmax(ops.Scale(ops.Reshape(ops.Slice(x, 0, 0, 32), 4, 2, 4), 0.5), 2),
		Rewards:     ops.Reshape(ops.Slice(x, 0, 32, 40), 4, 2),
		Discount:    ops.Scale(ops.Sigmoid(ops.Index(x, 0, 40)), 0.8),
		Temperature: ops.Softplus(ops.Index(x, 0, 41)),
	}
	for name, change := range map[string]func(m *ops.MDP){
		"everything":        func(*ops.MDP) {},
		"a terminal state":  func(m *ops.MDP) { m.Terminal = []int{3} },
		"no discount":       func(m *ops.MDP) { m.Terminal, m.Discount = []int{3}, scalar(1) },
		"fixed temperature": func(m *ops.MDP) { m.Temperature = scalar(0.7) },
		"fixed transitions": func(m *ops.MDP) { m.Transitions = ops.Softmax(graph.Const(at[:32], 4, 2, 4), 2) },
	} {
		m := base
		change(&m)
		want := valueIteration(m, allowed, 300)
		m.Rewards = ops.Add(m.Rewards, ops.Log(allowed))
		compared := func(q *graph.Expr) *graph.Expr { return ops.Gather(ops.Reshape(q, -1), 0, []int{0, 1, 2, 4, 5}) }
		sameDerivatives(t, name, compared(m.SoftBellman()), compared(want), x, at, 1e-10)
	}
}

// A state with two like actions, each of which ends with probability p, has V = (r + τ·log 2)/(1 − γ(1 − p)).
func TestSoftBellmanOverALongHorizon(t *testing.T) {
	x := graph.Var("x", 4)
	r, p, discount, temperature := ops.Index(x, 0, 0), ops.Index(x, 0, 1), ops.Index(x, 0, 2), ops.Index(x, 0, 3)
	stay := ops.Sub(scalar(1), p)
	q := ops.MDP{
		Pattern:     mustSparse(t, 4, 2, []ops.Entry{{0, 0, 0}, {0, 1, 0}, {1, 0, 0}, {1, 1, 0}}),
		Transitions: ops.Stack(0, stay, p, stay, p), Terminal: []int{1},
		Rewards: ops.Broadcast(r, 2, 2), Discount: discount, Temperature: temperature,
	}.SoftBellman()
	got := ops.Mul(temperature, ops.LogSumExp(ops.Div(q, temperature), 1))
	v := ops.Div(ops.Add(r, ops.Scale(temperature, math.Ln2)), ops.Sub(scalar(1), ops.Mul(discount, stay)))
	for _, at := range [][]float64{{-1, 0, 0.9999, 0.5}, {-1, 1e-4, 1, 0.5}, {2, 1, 1, 3}, {2, 0.5, 0, 1}} {
		sameDerivatives(t, fmt.Sprint(at), got, ops.Stack(0, v, scalar(0)), x, at, 1e-9)
	}
	failsWith(t, "action 0 in state 0 can avoid the terminal states", q, x, -1, 0, 1, 1)
	failsWith(t, "the discount must be", q, x, -1, 0.5, 1.01, 1)
	failsWith(t, "the temperature above 0", q, x, -1, 0.5, 0.9, 0)
	failsWith(t, "state 0 under action 0 are not probabilities", q, x, -1, -0.1, 0.9, 1)
}

// The reference values come from testdata/bus_engine.py.
func TestBusEngineMatchesJAX(t *testing.T) {
	const bins = 90
	x := graph.Var("x", 6)
	engine, running, rises := ops.Index(x, 0, 0), ops.Index(x, 0, 1), ops.Slice(x, 0, 2, 4)
	var places, rise []int
	mileage := make([]float64, bins)
	for s := range bins {
		mileage[s] = float64(s) / bins
		for k := range 3 {
			places, rise = append(places, 2*s*bins+min(s+k, bins-1), (2*s+1)*bins+k), append(rise, k, k)
		}
	}
	chances := ops.Gather(ops.Concat(0, rises, ops.Reshape(ops.Sub(scalar(1), ops.Sum(rises)), 1)), 0, rise)
	m := ops.MDP{
		Transitions: ops.Reshape(ops.ScatterAdd(chances, 0, places, 2*bins*bins), bins, 2, bins),
		Rewards:     ops.Neg(ops.Stack(1, ops.Mul(running, graph.Const(mileage)), ops.Broadcast(engine, bins))),
		Discount:    ops.Index(x, 0, 4), Temperature: ops.Index(x, 0, 5),
	}
	y := ops.Mean(ops.LogSoftmax(ops.Div(m.SoftBellman(), m.Temperature), 1))
	got := run(t, x, []float64{10, 0.25, 0.35, 0.6, 0.9999, 1}, y, graph.Grad(y, x)[0], graph.HVP(y, x, ops.Broadcast(scalar(1), 6)))
	nearEach(t, "the value", got[0], []float64{-2.3705169306956084}, 1e-8)
	nearEach(t, "the gradient", got[1], []float64{
		-0.20064209119604887, 2.990166676476978, 1.3381754275288031, 0.6631144884433837, 23.84090535887944, 1.258879242841255,
	}, 1e-8)
	nearEach(t, "the Hessian-vector product", got[2], []float64{
		5.969894623894395, -90.77378971989494, 5.762158800689463, 2.352003768584609, -598.4110054682538, -41.05390263709249,
	}, 1e-8)
}

func TestForbiddingALoopLetsEveryPolicyEnd(t *testing.T) {
	r := graph.Var("r", 3, 2) // State 0 leads to 1, from which action 1 goes back and action 0 ends.
	q := ops.MDP{
		Pattern: mustSparse(t, 6, 3, []ops.Entry{{0, 1, 1}, {1, 1, 1}, {2, 2, 1}, {3, 0, 1}}),
		Rewards: r, Discount: scalar(1), Temperature: scalar(1), Terminal: []int{2},
	}.SoftBellman()
	failsWith(t, "needs every policy to end", q, r, 1, 2, 3, -9, 0, 0)
	near(t, "Q", run(t, r, []float64{1, 2, 3, -inf, 7, 7}, q)[0], []float64{4, 5, 3, -inf, -math.Ln2, -math.Ln2}, 1e-14)
}

func TestStationaryMatchesTheLimitOfALazyChain(t *testing.T) {
	x := graph.Var("x", 4, 4)
	for name, allowed := range map[string][]float64{
		"dense":     slices.Repeat([]float64{1}, 16),
		"periodic":  {0, 1, 0, 1, 1, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 0},
		"transient": {1, 1, 1, 0, 1, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 1},
	} {
		// The slopes at the zeros are compared too.
		at := normals(seeded(1), 16)
		for k := range at {
			at[k] = allowed[k] * math.Exp(at[k]/2)
		}
		p := ops.Div(x, ops.Reshape(ops.Sum(x, 1), 4, 1))
		want, _ := ops.Scan(func(pi, _ *graph.Expr) (_, _ *graph.Expr) {
			return ops.Scale(ops.Add(pi, ops.MatMul(pi, p)), 0.5), nil
		}, graph.Const([]float64{1, 0, 0, 0}), graph.Zeros(500))
		sameDerivatives(t, name, ops.Stationary(p), want, x, at, 1e-11)
	}
}

// A chain on a line has π(k+1)/π(k) = up(k)/down(k), whatever the scales of those.
func TestStationaryWithTinyProbabilities(t *testing.T) {
	const n = 7
	x := graph.Var("x", 2, n-1)
	for seed := range seeds(10) {
		rng := seeded(seed)
		name, up, down := rng.Perm(n), make([]int, n-1), make([]int, n-1)
		logRatios := []*graph.Expr{scalar(0)}
		diagonal := []int{name[0] * (n + 1)}
		for k := range n - 1 {
			up[k], down[k], diagonal = name[k]*n+name[k+1], name[k+1]*n+name[k], append(diagonal, name[k+1]*(n+1))
			pair := ops.Index(x, 1, k)
			logRatios = append(logRatios, ops.Add(logRatios[k], ops.Sub(ops.Index(pair, 0, 0), ops.Index(pair, 0, 1))))
		}
		moves := ops.ScatterAdd(ops.Exp(ops.Reshape(x, -1)), 0, slices.Concat(up, down), n*n)
		stays := ops.Gather(ops.Sub(scalar(1), ops.Sum(ops.Reshape(moves, n, n), 1)), 0, name)
		pi := ops.Stationary(ops.Reshape(ops.Add(moves, ops.ScatterAdd(stays, 0, diagonal, n*n)), n, n))
		at := make([]float64, x.Size())
		for k := range at {
			at[k] = -1 - rng.Float64() - 35*float64(rng.IntN(2))
		}
		sameDerivatives(t, fmt.Sprint("seed ", seed), ops.Log(ops.Gather(pi, 0, name)), ops.LogSoftmax(ops.Stack(0, logRatios...), 0), x, at, 1e-11)
	}
}

func TestStationaryRefusals(t *testing.T) {
	x := graph.Var("x", 3, 3)
	pi := ops.Stationary(x)
	failsWith(t, "more than one closed class", pi, x, 1, 0, 0, 0.5, 0, 0.5, 0, 0, 1)
	failsWith(t, "more than one closed class", pi, x, 0, 1, 0, 1, 0, 0, 0, 0, 1)
	failsWith(t, "too small for float64", pi, x, 1, 1e-320, 0, 0, 1, 1e-320, 1e-320, 0, 1)
	failsWith(t, "from state 1 are not probabilities", pi, x, 0, 1, 0, 1, 1, 0, 0, 0, 1)
	failsWith(t, "not (states, states)", ops.Stationary(ops.Index(x, 0, 0)), x)
}

// summedOut is unrolled, with an emission of 1 for each −1.
func summedOut(m ops.HMM, sequence ...int) *graph.Expr {
	m.Emissions = ops.Concat(1, ops.Broadcast(scalar(1), 3, 1), m.Emissions)
	for t := range sequence {
		sequence[t]++
	}
	return unrolled(m, sequence)
}

func TestOperatorProductToAllOrdersWithMissingSymbols(t *testing.T) {
	x, at, nan := graph.Var("x", 27), normals(seeded(1), 27), math.NaN()
	sequences := graph.Const([]float64{0, 1, 1, 0, -1, 1, nan, 0, 1, nan, 0, nan, 1, -1, -1, -1, -1, -1, -1, -1}, 5, 4)
	for name, change := range map[string]func(m *ops.HMM){
		"dense":        func(*ops.HMM) {},
		"unnormalised": func(m *ops.HMM) { m.Transitions = ops.Scale(m.Transitions, 2) },
		"fixed emissions": func(m *ops.HMM) {
			m.Emissions, m.Initial = graph.Const([]float64{1, 0, 0.3, 0.7, 0, 1}, 3, 2), graph.Const([]float64{0.5, 0.5, 0})
		},
	} {
		m := twoTypes(x)
		change(&m)
		want := ops.Log(ops.Stack(1,
			summedOut(m, 0, 1, 1, 0), summedOut(m, -1, 1, -1, 0), summedOut(m, 1, -1, 0), summedOut(m, 1), summedOut(m)))
		sameDerivatives(t, name, ops.OperatorProduct(m, sequences), want, x, at, 1e-11)
	}
}

func TestExactOperatorProductToAllOrdersAtZeros(t *testing.T) {
	x, at := graph.Var("x", 21), normals(seeded(2), 21)
	for k := range at {
		at[k] = max(0, at[k]+0.5)
	}
	values := ops.Reshape(ops.Slice(x, 0, 0, 12), 2, 6)
	sparse := ops.HMM{
		Pattern:     mustSparse(t, 3, 3, []ops.Entry{{0, 0, 0}, {0, 1, 0}, {1, 1, 0}, {1, 2, 0}, {2, 0, 0}, {2, 2, 0}}),
		Transitions: values, Emissions: ops.Reshape(ops.Slice(x, 0, 12, 18), 3, 2), Initial: ops.Slice(x, 0, 18, 21),
	}
	dense := sparse
	dense.Transitions = ops.Reshape(ops.ScatterAdd(values, 1, []int{0, 1, 4, 5, 6, 8}, 9), 2, 3, 3)
	count, sequence, err := ops.PossibleSequences(sparse, 3)
	if err != nil {
		t.Fatal(err)
	}
	var all []*graph.Expr
	for k := range count {
		all = append(all, unrolled(dense, sequence(k)))
	}
	sameDerivatives(t, "exact", ops.ExactOperatorProduct(sparse, 3), ops.Stack(1, all...), x, at, 1e-12)
}

func TestSecondDerivativeAtTheEdges(t *testing.T) {
	x := graph.Var("x", 1)
	curvature := func(y *graph.Expr) *graph.Expr { return ops.Hessian(ops.Sum(y), x) }
	near(t, "2000·log x", run(t, x, []float64{0.5}, curvature(coinLogLikelihood(x, slices.Repeat([]float64{1}, 2000)...)))[0], []float64{-8000}, 1e-12)
	near(t, "log(1 − x) at 0", run(t, x, []float64{0}, curvature(coinLogLikelihood(x, 0)))[0], []float64{-1}, 1e-14)
	near(t, "x with a missing toss", slopeAt(t, ops.Exp(coinLogLikelihood(x, -1, 1)), x, 0), []float64{1}, 1e-14)
	failsWith(t, "exactly zero", curvature(ops.Exp(coinLogLikelihood(x, 1, 1))), x, 0)

	// The second type can never show a 1, which takes nothing from the mixture's curvature.
	never := ops.HMM{
		Transitions: graph.Const([]float64{1}, 1, 1), Initial: graph.Const([]float64{1}),
		Emissions: ops.Reshape(ops.Concat(0, x, x, x, graph.Zeros(1)), 2, 1, 2),
	}
	mixture := ops.LogSumExp(ops.OperatorProduct(never, graph.Const([]float64{1, 0}, 1, 2)))
	near(t, "2·log x", run(t, x, []float64{0.5}, curvature(mixture))[0], []float64{-8}, 1e-14)

	// The first state fades past the range of float64, and then proves right.
	fading := ops.HMM{
		Transitions: graph.Const([]float64{1, 0, 0, 1}, 2, 2), Emissions: graph.Const([]float64{0.9, 0.1, 0.1, 0.9}, 2, 2),
		Initial: ops.Concat(0, x, ops.Sub(scalar(1), x)),
	}
	sequence := graph.Const(append(slices.Repeat([]float64{1}, 400), make([]float64, 500)...), 1, 900)
	failsWith(t, "underflows", curvature(ops.OperatorProduct(fading, sequence)), x, 0.5)
}

// Each loop adds up likelihoods x in logarithms. At x = 0, one that stays at −∞ cannot have a slope of 0.
func TestSlopeAtZeroThroughALoopThatMixes(t *testing.T) {
	x := graph.Var("x", 1)
	total := func(start float64, xs *graph.Expr) *graph.Expr {
		last, _ := ops.Scan(func(total, p *graph.Expr) (_, _ *graph.Expr) {
			return ops.LogSumExp(ops.Concat(0, ops.Reshape(total, 1), coinLogLikelihood(p, 1))), nil
		}, scalar(start), ops.Reshape(xs, -1, 1))
		return last
	}
	near(t, "log(1 + 2x)", slopeAt(t, total(0, ops.Concat(0, x, x)), x, 0), []float64{2}, 1e-12)
	power := func(exponent float64) *graph.Expr {
		last, _ := ops.Scan(func(total, p *graph.Expr) (_, _ *graph.Expr) {
			return ops.Add(total, ops.Exp(ops.Scale(coinLogLikelihood(p, 1), exponent))), nil
		}, graph.Zeros(1), ops.Reshape(x, 1, 1))
		return last
	}
	near(t, "x²", slopeAt(t, ops.Square(power(1)), x, 0), []float64{0}, 0)
	for name, y := range map[string]*graph.Expr{
		"2(√x)²":       ops.Scale(ops.Square(power(0.5)), 2),
		"2x":           ops.Exp(total(-inf, ops.Concat(0, x, x))),
		"log(x + 0.5)": total(-inf, ops.Concat(0, x, graph.Const([]float64{0.5}))),
	} {
		if got := slopeAt(t, y, x, 0)[0]; got != 2 && !math.IsNaN(got) {
			t.Errorf("%s: slope %v, want 2 or NaN", name, got)
		}
	}
}

func TestModelsInsideALoop(t *testing.T) {
	x := graph.Var("x", 2, 27)
	step := func(total, row *graph.Expr) (_, _ *graph.Expr) {
		m := twoTypes(ops.Add(row, ops.Sin(total)))
		m.Initial = ops.Stationary(ops.Index(m.Transitions, 0, 0))
		q := ops.MDP{
			Transitions: ops.Transpose(m.Transitions, 1, 0, 2), Rewards: m.Emissions, Discount: ops.Sigmoid(total), Temperature: scalar(1),
		}.SoftBellman()
		m.Emissions = ops.Softmax(q, 1)
		return ops.LogSumExp(ops.Add(total, ops.OperatorProduct(m, graph.Const([]float64{0, -1, 1}, 1, 3)))), nil
	}
	last, _ := ops.Scan(step, scalar(0), x)
	checkDerivatives(t, seeded(1), last, x, normals(seeded(2), x.Size()), 2)
}

// The model of TestLeftToRightModelAtAnyLength stays k times with probability ∝ 18⁻ᵏ. With s the
// difference of its logits, its log-likelihood is log(1 − σ(s)) − log(1 − σ(s)/9) and a constant.
func TestLeftToRightCurvature(t *testing.T) {
	x := graph.Var("x", 1)
	stay := ops.Sigmoid(x)
	leave := ops.Sub(scalar(1), stay)
	model := ops.HMM{
		Transitions: ops.Stack(0, ops.Concat(0, stay, leave), graph.Const([]float64{0, 1})),
		Emissions:   graph.Const([]float64{0.9, 0.1, 0.1, 0.9}, 2, 2), Initial: graph.Const([]float64{1, 0}),
	}
	want := ops.Sum(ops.Log(ops.Div(leave, ops.Sub(scalar(1), ops.Scale(stay, 1.0/9)))))
	for _, n := range []int{100, 1000} {
		sequence := graph.Const(append(slices.Repeat([]float64{1}, n), make([]float64, n)...), 1, 2*n)
		got := run(t, x, []float64{0}, ops.Hessian(ops.Sum(ops.OperatorProduct(model, sequence)), x), ops.Hessian(want, x))
		near(t, fmt.Sprint("the curvature at length ", 2*n), got[0], got[1], 1e-10)
	}
}
