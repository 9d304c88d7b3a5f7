package diagnose_test

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/diagnose"
)

// nextLine returns the number of the line after its caller's.
func nextLine() int {
	_, _, line, _ := runtime.Caller(1)
	return line + 1
}

func normals(n int) []float64 {
	rng, v := rand.New(rand.NewPCG(uint64(n), 1)), make([]float64, n)
	for i := range v {
		v[i] = 0.5 * rng.NormFloat64()
	}
	return v
}

// explained returns the report on a claim that is known to be wrong, with all the time that the search wants.
func explained(y, x *graph.Expr, at, claimed []float64) *gradcheck.Report {
	r := &gradcheck.Report{Verdict: gradcheck.Fail, Diagnosis: gradcheck.Diagnosis{Kind: gradcheck.Unexplained}}
	diagnose.Explain(r, diagnose.Problem{Y: y, Vars: []*graph.Expr{x}, TimeLimit: time.Minute}, diagnose.Claim{At: at, Values: claimed}, nil)
	return r
}

func wantMistake(t testing.TB, r *gradcheck.Report, kind gradcheck.Kind, line int) {
	t.Helper()
	if r.Explanation == nil || r.Diagnosis.Kind != kind || r.Explanation.Candidates[0][0].Line != line {
		t.Fatalf("want %s at line %d, got %s: %v", kind, line, r.Diagnosis.Kind, r)
	}
}

// recursion returns Σₜ Σ hₜ² for hₜ = sin(x·hₜ₋₁ + t), as a loop of Go, and the line of its step.
func recursion(x *graph.Expr, steps int) (loss *graph.Expr, line int) {
	h, loss := graph.Scalar(1), graph.Scalar(0)
	for t := range steps {
		line = nextLine()
		h = ops.Sin(ops.Add(ops.Mul(x, h), graph.Scalar(float64(t))))
		loss = ops.Add(loss, ops.Sum(ops.Square(h)))
	}
	return loss, line
}

// recursionGradient is its gradient, from the steps that begin at first.
func recursionGradient(x []float64, first, steps int) []float64 {
	grad := make([]float64, len(x))
	for i, v := range x {
		h, slope := 1.0, 0.0
		for t := range steps {
			direct := h
			if t < first {
				direct = 0
			}
			h, slope = math.Sin(v*h+float64(t)), math.Cos(v*h+float64(t))*(direct+v*slope)
			grad[i] += 2 * h * slope
		}
	}
	return grad
}

func TestLoopsOfGo(t *testing.T) {
	x, at := graph.Var("x", 4), normals(4)
	loss, line := recursion(x, 6)
	for _, claimed := range [][]float64{recursionGradient(at, 0, 7), recursionGradient(at, 0, 5), recursionGradient(at, 1, 6)} {
		wantMistake(t, explained(loss, x, at, claimed), gradcheck.Horizon, line)
	}
}

func BenchmarkUnrolledLoop(b *testing.B) {
	const steps = 4000 // 24,000 nodes
	x, at := graph.Var("x", 4), normals(4)
	loss, line := recursion(x, steps)
	for b.Loop() {
		wantMistake(b, explained(loss, x, at, recursionGradient(at, 1, steps)), gradcheck.Horizon, line)
	}
}

// shares returns Σ c·sin(p) for p = eˣ/Σeˣ, and the line of the sum.
func shares(x *graph.Expr, c []float64) (*graph.Expr, int) {
	w := ops.Exp(x)
	line := nextLine()
	total := ops.Mean(w)
	return ops.Sum(ops.Mul(graph.Const(c), ops.Sin(ops.Div(w, total)))), line
}

// sharesGradient is its gradient without the path through the sum, and that path. It takes slope for the derivative of sin.
func sharesGradient(x, c []float64, slope func(float64) float64) (direct, missing []float64) {
	var total float64
	for _, v := range x {
		total += math.Exp(v) / float64(len(x))
	}
	for i, v := range x {
		p := math.Exp(v) / total
		direct, missing = append(direct, c[i]*slope(p)*p), append(missing, p)
	}
	floats.Scale(-floats.Sum(direct)/float64(len(x)), missing)
	return direct, missing
}

func TestMissingPartAndFactor(t *testing.T) {
	for _, n := range []int{5, 200_000} { // the second is screened
		x, at, c := graph.Var("x", n), normals(n), normals(n + 1)[1:]
		loss, line := shares(x, c)
		claimed, missing := sharesGradient(at, c, math.Cos)
		floats.Scale(-2, claimed)
		r := explained(loss, x, at, claimed)
		wantMistake(t, r, gradcheck.HeldConstant, line)
		if e := r.Explanation; math.Abs(e.Factor+2) > 1e-9 || !floats.EqualApprox(e.Missing, missing, 1e-9) {
			t.Errorf("%d entries: the factor is %g, and the missing part begins %v, not %v", n, e.Factor, e.Missing[:3], missing[:3])
		}
	}
}

func TestTwoMistakesInSeries(t *testing.T) {
	x, at, c := graph.Var("x", 6), normals(6), normals(7)[1:]
	loss, line := shares(x, c)
	claimed, _ := sharesGradient(at, c, func(float64) float64 { return 1 })
	r := explained(loss, x, at, claimed)
	wantMistake(t, r, gradcheck.HeldConstant, line)
	if pair := r.Explanation.Candidates[0]; len(pair) != 2 || pair[1].Kind != gradcheck.LocalRule || !strings.Contains(pair[1].Text, "Sin") {
		t.Errorf("want the derivative of Sin left out too, got %v", r)
	}
}

func TestFactorOnOnePath(t *testing.T) {
	x, at, c := graph.Var("x", 6), normals(6), normals(7)[1:]
	loss, line := shares(x, c)
	claimed, missing := sharesGradient(at, c, math.Cos)
	floats.AddScaled(claimed, 0.37, missing)
	r := explained(loss, x, at, claimed)
	if wantMistake(t, r, gradcheck.LocalRule, line); !strings.Contains(r.Summary(), "0.37 times") {
		t.Error(r)
	}
}

func TestAMatchMustHoldAtASecondPoint(t *testing.T) {
	x, at, c := graph.Var("x", 5), normals(5), normals(6)[1:]
	loss, _ := shares(x, c)
	r := diagnose.Check(loss, []*graph.Expr{x}, func(grad, x []float64) {
		direct, _ := sharesGradient(x, c, math.Cos)
		floats.AddScaledTo(grad, direct, floats.Distance(x, at, 2), c) // the mistake at the first point alone
	}, at, nil)
	if r.Verdict != gradcheck.Fail || r.Explanation != nil || !strings.Contains(r.Note, "none of") {
		t.Error(r)
	}
}

func TestTooLittleEvidence(t *testing.T) {
	x := graph.Var("x", 1)
	line := nextLine()
	loss := ops.Sum(ops.Sin(ops.Square(x)))
	if r := explained(loss, x, []float64{0.5}, []float64{1}); r.Explanation != nil || !strings.Contains(r.Note, "too few") {
		t.Errorf("one digit is no evidence: %v", r)
	}
	r := diagnose.Check(loss, []*graph.Expr{x}, func(grad, x []float64) { grad[0] = 2 * x[0] }, []float64{0.5}, nil)
	wantMistake(t, r, gradcheck.LocalRule, line)
}

func TestJacobian(t *testing.T) {
	a, b := graph.Var("a", 2), graph.Var("b", 1)
	line := nextLine()
	y := ops.Softmax(ops.Concat(0, a, b), 0)
	at := normals(3)
	r := diagnose.Check(y, []*graph.Expr{a, b}, func(jacobian, x []float64) {
		clear(jacobian)
		for i, v := range x {
			p := math.Exp(v - floats.LogSumExp(x))
			jacobian[i*len(x)+i] = p * (1 - p)
		}
	}, at, nil)
	wantMistake(t, r, gradcheck.LocalRule, line)
	if got, want := r.Explanation.Missing[1], -math.Exp(at[0]+at[1]-2*floats.LogSumExp(at)); math.Abs(got-want) > 1e-8 {
		t.Errorf("entry (0, 1) lacks %g, not %g", got, want)
	}
}

func TestASearchThatIsCutShortSaysSo(t *testing.T) {
	x, at := graph.Var("x", 4), normals(4)
	loss, _ := recursion(x, 50)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, c := range map[string]struct {
		limit    time.Duration
		settings gradcheck.Settings
		at       []float64
	}{
		"ran out of time":       {limit: time.Nanosecond, at: at},
		"context canceled":      {settings: gradcheck.Settings{Context: cancelled}, at: at},
		"the point has 3 entri": {at: at[:3]},
	} {
		r := &gradcheck.Report{Verdict: gradcheck.Fail}
		diagnose.Explain(r, diagnose.Problem{Y: loss, Vars: []*graph.Expr{x}, TimeLimit: c.limit}, diagnose.Claim{At: c.at, Values: slices.Clone(at)}, &c.settings)
		if r.Verdict != gradcheck.Fail || r.Explanation != nil || !strings.Contains(r.Note, want) {
			t.Errorf("want %q, got %v", want, r)
		}
	}
}

func TestBadInput(t *testing.T) {
	x, claim := graph.Var("x", 2), func(_, _ []float64) {}
	for _, r := range []*gradcheck.Report{
		diagnose.Check(nil, []*graph.Expr{x}, claim, []float64{1, 2}, nil),
		diagnose.Check(ops.Sum(x), nil, claim, []float64{1, 2}, nil),
		diagnose.Check(ops.Sum(x), []*graph.Expr{x}, nil, []float64{1, 2}, nil),
		diagnose.Check(ops.Sum(x), []*graph.Expr{x}, claim, []float64{1}, nil),
	} {
		if r.Reason != gradcheck.BadInput {
			t.Error(r)
		}
	}
}
