package gradcheck_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// expect checks a report's verdict, and that its text holds each of the words.
func expect(t *testing.T, r *gradcheck.Report, verdict gradcheck.Verdict, words ...string) {
	t.Helper()
	if r.Verdict != verdict {
		t.Errorf("want %s, got %v", verdict, r)
	}
	for _, w := range words {
		if !strings.Contains(r.String(), w) {
			t.Errorf("want %q in %v", w, r)
		}
	}
}

func scalar(f func(float64) float64) gradcheck.Func {
	return func(_, x []float64) (float64, error) { return f(x[0]), nil }
}

func TestOneVariable(t *testing.T) {
	const pass, fail, unsure = gradcheck.Pass, gradcheck.Fail, gradcheck.Inconclusive
	relu := func(x float64) float64 { return max(x, 0) }
	for _, c := range []struct {
		name       string
		f          func(float64) float64
		x, claimed float64
		want       gradcheck.Verdict
		word       string
	}{
		{"large constant", func(x float64) float64 { return 1e9 + x*x }, 1, 2, pass, ""},
		{"large constant, wrong", func(x float64) float64 { return 1e9 + x*x }, 1, 2.0002, fail, "1.0001 times"},
		{"large constant, optimum", func(x float64) float64 { return 1e9 + x*x }, 0, 0, pass, ""},
		{"overwhelming constant", func(x float64) float64 { return 1e17 + math.Sin(x) }, 1, math.Cos(1), unsure, "noise"},
		{"overwhelming constant, wrong", func(x float64) float64 { return 1e20 + x*x }, 1, 0, unsure, "noise"},
		{"small scale", func(x float64) float64 { return 1e-6 * x * x }, 1, 0, fail, "is zero"},
		{"tiny f", func(x float64) float64 { return 1e-200 * math.Exp(x) }, 0, 1e-200, pass, ""},
		{"huge f", func(x float64) float64 { return 1e200 * math.Exp(x) }, 0, 2e200, fail, "2 times"},
		{"tiny x", math.Log, 1e-100, 1e100, pass, ""},
		{"huge x", math.Log, 1e100, 2e-100, fail, "2 times"},
		{"slow at zero", func(x float64) float64 { return math.Exp(x / 1e12) }, 0, 1.0001e-12, fail, ""},
		{"fast at zero", func(x float64) float64 { return math.Pow(x*1e9, 4) + x*1e9 }, 0, 1.0001e9, fail, ""},
		{"square at a tiny x", func(x float64) float64 { return x * x }, 1e-8, 2.0002e-8, fail, ""},
		{"near overflow", math.Exp, 709, math.Exp(709), pass, ""},
		{"narrow bump", func(x float64) float64 { return x * math.Exp(-1e12*x*x) }, 0, 1, pass, ""},
		{"constant", func(float64) float64 { return 3 }, 1, 0, pass, ""},
		{"constant, wrong", func(float64) float64 { return 3 }, 1, 1e-6, fail, ""},
		{"constant but for roundoff", func(x float64) float64 { return math.Pow(math.Hypot(math.Sincos(x)), 3) }, 1, 1e-17, pass, ""},
		{"saturated", math.Tanh, 30, 1 / math.Pow(math.Cosh(30), 2), pass, ""},
		{"nearly saturated", math.Tanh, 8, 1 / math.Pow(math.Cosh(8), 2), pass, ""},
		{"cubic at zero", func(x float64) float64 { return x * x * x }, 0, 0, pass, ""},
		{"quartic at zero", func(x float64) float64 { return x * x * x * x }, 0, 0, pass, ""},
		{"squared hinge", func(x float64) float64 { return relu(x) * relu(x) }, 0, 0, pass, ""},
		{"cosine at zero", func(x float64) float64 { return 1 - math.Cos(x) }, 0, 0, pass, ""},
		{"dead unit", relu, -1e-3, 0, pass, ""},
		{"dead unit, wrong", relu, -1e-3, 1, fail, ""},
		{"beside a jump", func(x float64) float64 { return math.Floor(x) + x*x }, 0.999, 1.998, pass, ""},
		{"subgradient", math.Abs, 0, 0.3, unsure, "kink"},
		{"one-sided slope", relu, 0, 1, unsure, "kink"},
		{"no subgradient", math.Abs, 0, 1.01, fail, ""},
		{"NaN at a kink", math.Abs, 0, math.NaN(), unsure, "kink"},
		{"NaN where smooth", math.Sin, 1, math.NaN(), fail, "NaN"},
		{"infinite slope", math.Sqrt, 0, math.Inf(1), unsure, "non-finite"},
		{"edge of the domain", func(x float64) float64 { return math.Exp(math.Sqrt(x) * math.Sqrt(x)) }, 0, 1, pass, ""},
		{"NaN value", math.Log, -1, -1, unsure, "NaN at x"},
		{"float32, claimed flat", func(x float64) float64 { return float64(float32(math.Exp(x))) }, 1, 0, fail, ""},
		{"float32 term missing", func(x float64) float64 { return float64(float32(math.Sin(x))) + x }, 1, 1, fail, ""},
		{"rounded to 4 decimals", func(x float64) float64 { return math.Round(1e4*math.Sin(x)) / 1e4 }, 1, math.Cos(1), unsure, "noise"},
	} {
		t.Run(c.name, func(t *testing.T) {
			expect(t, gradcheck.CheckVector(scalar(c.f), []float64{c.claimed}, nil, []float64{c.x}, nil), c.want, c.word)
		})
	}
}

func TestSmallEntryBesideLargeOne(t *testing.T) {
	p := problem{f: tinyEntry, x: []float64{1, 1}}
	expect(t, p.check([]float64{2, 1e-12}), gradcheck.Pass)
	for _, wrong := range []float64{0, 2e-12, 1.0001e-12} {
		expect(t, p.check([]float64{2, wrong}), gradcheck.Fail, "only entry [1]")
	}
}

func TestKinkDoesNotExcuseOtherEntries(t *testing.T) {
	for _, kink := range []formula{separable([]float64{1, 1, 1}, absolute(0)), orderStatistic(1)} {
		p := problem{x: []float64{0, 0, 0, 1}, f: func(grad, x []float64) float64 {
			grad[3] += math.Cos(x[3])
			return kink(grad[:3], x[:3]) + math.Sin(x[3])
		}}
		claimed := p.f.gradient(p.x)
		expect(t, p.check(claimed), gradcheck.Inconclusive, "kink")
		claimed[3] *= 1.001
		expect(t, p.check(claimed), gradcheck.Fail, "only entry [3]")
	}
}

func TestDiagnosisNamesTheMistake(t *testing.T) {
	loss, penalty := formula(softmaxEntropy), separable([]float64{1, 1, 1, 1}, square)
	p := problem{f: sum(loss, penalty), x: []float64{0.3, -1, 0.7, 2}, settings: gradcheck.Settings{
		Constants: map[string]float64{"γ": 0.9, "τ": 0.3},
		Blocks:    []gradcheck.Block{{Name: "w", Size: 2}, {Name: "b", Size: 2}},
		Terms:     map[string]gradcheck.Func{"entropy": loss.objective, "cost": penalty.objective},
	}}
	g := p.f.gradient(p.x)
	for word, factor := range map[string]float64{
		"γ = 0.9": 0.9, "-1/τ": -1 / 0.3, "(1−γ) = 0.1": 0.1, "1/(1−γ)": 10, "1/ln 2": 1 / math.Ln2, "ln 10": math.Ln10, "1/4": 0.25,
	} {
		expect(t, p.check(floats.ScaleTo(make([]float64, 4), factor, g)), gradcheck.Fail, word)
	}
	for word, change := range map[string]float64{"is missing": -1, "is counted twice": 1, "has the wrong sign": -2, "is ln 2": math.Ln2 - 1} {
		claimed := floats.AddScaledTo(make([]float64, 4), g, change, loss.gradient(p.x))
		expect(t, p.check(claimed), gradcheck.Fail, `"entropy" `+word)
	}
	expect(t, p.check([]float64{g[0], g[1], -g[2], -g[3]}), gradcheck.Fail, `block "b"`, "wrong sign", "b[1]")
	expect(t, p.check([]float64{g[3], g[2], g[1], g[0]}), gradcheck.Fail, "reverse")
	expect(t, p.check([]float64{g[1], g[0], g[2], g[3]}), gradcheck.Fail, "2 are out of place")
	expect(t, p.check([]float64{7, g[1], 9, g[3]}), gradcheck.Fail, "no simple pattern")
}

func TestRoundedClaims(t *testing.T) {
	p := problem{f: softmaxEntropy, x: []float64{1, 2, 3, -4}}
	printed := func(format byte, precision int) []float64 {
		g := p.f.gradient(p.x)
		for i, v := range g {
			g[i], _ = strconv.ParseFloat(strconv.FormatFloat(v, format, precision, 64), 64)
		}
		return g
	}
	single := p.f.gradient(p.x)
	for i, v := range single {
		single[i] = float64(float32(v))
	}
	expect(t, p.check(single), gradcheck.Pass, "float32")
	expect(t, p.check(printed('g', 6)), gradcheck.Pass, "6 significant digits")
	expect(t, p.check(printed('f', 6)), gradcheck.Pass, "6 decimals")
	expect(t, p.check(printed('g', 3)), gradcheck.Fail, "mere rounding")
	halved := printed('g', 6)
	floats.Scale(0.5, halved)
	expect(t, p.check(halved), gradcheck.Fail, "1/2")
	p.settings.Tolerance = 1e-2
	expect(t, p.check(printed('g', 3)), gradcheck.Pass)
}

func TestBoundsAreRespected(t *testing.T) {
	for _, budget := range []int{0, 1} {
		s := gradcheck.Settings{Lower: []float64{0}, Upper: []float64{1, 1, 1, 1e-3, 1, 0}, Budget: budget}
		x := []float64{0, 1, 1e-12, 5e-4, 0.5, 0}
		p := problem{x: x, settings: s, f: func(grad, x []float64) float64 {
			for i, v := range x {
				if v < 0 || v > s.Upper[i] {
					t.Fatalf("evaluated at %v", x)
				}
			}
			return rosenbrock(grad, x)
		}}
		claimed := p.f.gradient(x)
		expect(t, p.check(claimed), gradcheck.Pass)
		claimed[0] *= 1.001
		expect(t, p.check(claimed), gradcheck.Fail)
	}
}

type stalledSolve struct{}

func (stalledSolve) Error() string     { return "residual 0.6561" }
func (stalledSolve) Residual() float64 { return 0.6561 }

func TestInnerSolveThatDoesNotConverge(t *testing.T) {
	check := func(converges func(x float64) bool) *gradcheck.Report {
		return gradcheck.CheckVector(func(_, x []float64) (float64, error) {
			if !converges(x[0]) {
				return 0, fmt.Errorf("solving: %w", stalledSolve{})
			}
			return math.Exp(x[0]), nil
		}, []float64{1}, nil, []float64{0}, nil)
	}
	expect(t, check(func(float64) bool { return false }), gradcheck.Inconclusive, "not converged", "0.6561")
	expect(t, check(func(x float64) bool { return x == 0 }), gradcheck.Inconclusive, "not converged")
	expect(t, check(func(x float64) bool { return x <= 0 }), gradcheck.Pass)
}

func TestStopping(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	enough, calls := errors.New("enough"), 0
	for _, c := range []struct {
		settings gradcheck.Settings
		atFifth  func() error
		want     error
	}{
		{gradcheck.Settings{Context: ctx}, func() error { cancel(); return nil }, context.Canceled},
		{gradcheck.Settings{}, func() error { return context.DeadlineExceeded }, context.DeadlineExceeded},
		{gradcheck.Settings{Progress: func(n int) error { return map[int]error{5: enough}[n] }}, func() error { return nil }, enough},
	} {
		calls = 0
		r := gradcheck.CheckVector(func(_, x []float64) (float64, error) {
			if calls++; calls == 5 {
				return x[0], c.atFifth()
			}
			return x[0], nil
		}, []float64{1, 0}, nil, []float64{1, 2}, &c.settings)
		if r.Reason != gradcheck.Stopped || !errors.Is(r.Err, c.want) || calls != 5 {
			t.Errorf("after %d calls, want %v, got %v", calls, c.want, r)
		}
	}
}

func TestBadInput(t *testing.T) {
	f, x := formula(rosenbrock).objective, []float64{1, 2}
	with := func(s gradcheck.Settings) *gradcheck.Report { return gradcheck.CheckVector(f, x, nil, x, &s) }
	for i, r := range []*gradcheck.Report{
		gradcheck.Check(f, nil, x, nil),
		gradcheck.CheckVector(nil, x, nil, x, nil),
		gradcheck.CheckVector(f, nil, nil, nil, nil),
		gradcheck.CheckVector(f, x[:1], nil, x, nil),
		gradcheck.CheckVector(f, x, x[:1], x, nil),
		gradcheck.CheckVector(f, x, nil, []float64{1, math.NaN()}, nil),
		with(gradcheck.Settings{Lower: []float64{1.5}}),
		with(gradcheck.Settings{Lower: x, Upper: x}),
		with(gradcheck.Settings{Upper: []float64{3, 3, 3}}),
		with(gradcheck.Settings{Shape: []int{-1, -2}}),
		with(gradcheck.Settings{Blocks: []gradcheck.Block{{Name: "w", Size: 3}}}),
		with(gradcheck.Settings{Tolerance: math.NaN()}),
		with(gradcheck.Settings{Terms: map[string]gradcheck.Func{"cost": nil}}),
		gradcheck.CheckJacobian(nil, nil, x, nil),
		gradcheck.CheckJacobian(softmax, mat.NewDense(2, 3, nil), x, nil),
		gradcheck.CheckVJP(softmax, 0, softmaxProduct, x, nil),
		gradcheck.CheckJVP(softmax, 2, nil, x, nil),
		gradcheck.CheckHessian(nil, softmaxProduct, x, nil),
		gradcheck.Compare([]gradcheck.Route{{Values: x}}, nil),
		gradcheck.Compare([]gradcheck.Route{{Values: x}, {Values: x[:1]}}, nil),
		gradcheck.CompareGradients(f, nil, x, nil),
		gradcheck.CheckBias(nil, x, nil),
	} {
		if r.Verdict != gradcheck.Inconclusive || r.Reason != gradcheck.BadInput || r.Err == nil {
			t.Errorf("case %d: %v", i, r)
		}
	}
	if _, err := gradcheck.Finite(make([]float64, 1), nil, f, x, nil); err == nil {
		t.Error("Finite accepts a short gradient")
	}
}

func TestTaylorOrder(t *testing.T) {
	p := problem{f: rosenbrock, x: []float64{-1.2, 1, 0.5}}
	claimed := p.f.gradient(p.x)
	right := p.check(claimed).Taylor
	floats.Scale(1.01, claimed)
	wrong := p.check(claimed).Taylor
	if !(math.Abs(right.Order-2) < 0.1 && math.Abs(wrong.Order-1) < 0.1) || len(right.Steps) < 4 {
		t.Errorf("right %v, wrong %v", right, wrong)
	}
}

func largeProblem(seed uint64, n int) problem {
	rng := rand.New(rand.NewPCG(seed, 5))
	w := make([]float64, n)
	for i := range w {
		w[i] = logUniform(rng, 1e-3, 1)
	}
	return problem{f: separable(w, xLogX), x: uniform(rng, n, 0.5, 3), settings: gradcheck.Settings{Seed: seed, Budget: 2000}}
}

func TestLargeProblem(t *testing.T) {
	p := largeProblem(1, 2000)
	p.settings.Shape = []int{50, 40}
	g := p.f.gradient(p.x)
	r := p.check(g)
	expect(t, r, gradcheck.Pass, "random directions")
	if r.Evaluations > p.settings.Budget || !reflect.DeepEqual(r, p.check(g)) {
		t.Errorf("the check is over budget, at %d, or not repeatable", r.Evaluations)
	}
	spoiled := func(change func(c []float64)) *gradcheck.Report {
		claimed := slices.Clone(g)
		change(claimed)
		return p.check(claimed)
	}
	expect(t, spoiled(func(c []float64) { c[1234] *= 1.0001 }), gradcheck.Fail, "only entry [30,34]")
	expect(t, spoiled(func(c []float64) { c[floats.MinIdx(c)] *= 1.0001 }), gradcheck.Fail, "only entry")
	expect(t, spoiled(func(c []float64) { c[7] = math.NaN() }), gradcheck.Fail, "[0,7] is NaN")
	expect(t, spoiled(func(c []float64) { floats.Scale(2, c[80:120]) }), gradcheck.Fail, "only row 2")
	expect(t, spoiled(func(c []float64) { floats.Scale(math.Ln2, c) }), gradcheck.Fail, "ln 2")
	expect(t, spoiled(func(c []float64) { floats.Scale(1+3e-6, c) }), gradcheck.Pass)
	expect(t, spoiled(func(c []float64) { mat.NewDense(40, 50, c).Copy(mat.NewDense(50, 40, g).T()) }), gradcheck.Fail, "50×40")
}

func TestLargeProblemWithKinks(t *testing.T) {
	p := largeProblem(2, 500)
	p.f = sum(separable(p.x, sine), separable(slices.Repeat([]float64{2}, 500), absolute(0)))
	p.x = slices.Clone(p.x)
	for i := 0; i < 500; i += 5 {
		p.x[i] = 0
	}
	g := p.f.gradient(p.x)
	expect(t, p.check(g), gradcheck.Inconclusive, "kink")
	claimed := slices.Clone(g)
	claimed[5]++
	expect(t, gradcheck.CheckVector(p.f.objective, claimed, g, p.x, &p.settings), gradcheck.Inconclusive, "kink")
	claimed[6] *= 1.001
	expect(t, gradcheck.CheckVector(p.f.objective, claimed, g, p.x, &p.settings), gradcheck.Fail, "only entry [6]")
}

func TestTrustedGradient(t *testing.T) {
	for _, n := range []int{5, 2000} {
		p := largeProblem(3, n)
		g := p.f.gradient(p.x)
		wrong := slices.Clone(g)
		wrong[3] *= 1.0001
		check := func(claimed, trusted []float64) *gradcheck.Report {
			return gradcheck.CheckVector(p.f.objective, claimed, trusted, p.x, &p.settings)
		}
		if r := check(g, g); r.Verdict != gradcheck.Pass || len(r.Entries) != n {
			t.Errorf("%d of %d entries judged: %v", len(r.Entries), n, r)
		}
		expect(t, check(wrong, g), gradcheck.Fail, "only entry [3]")
		expect(t, check(g, wrong), gradcheck.Pass, "set aside")
		expect(t, check(wrong, wrong), gradcheck.Fail, "set aside")
	}
}

type recorder struct{ errors, logs int }

func (*recorder) Helper()                 {}
func (r *recorder) Errorf(string, ...any) { r.errors++ }
func (r *recorder) Logf(string, ...any)   { r.logs++ }

func TestHelper(t *testing.T) {
	for x, want := range map[float64]recorder{1: {}, 0: {logs: 1}, -1: {errors: 1}, math.Inf(1): {errors: 1}} {
		var got recorder
		gradcheck.Test(&got, scalar(math.Abs), func(grad, _ []float64) { grad[0] = 1 }, []float64{x}, nil)
		if got != want {
			t.Errorf("at %g: got %+v, want %+v", x, got, want)
		}
	}
}

func TestTrustedGradientDoesNotCondemnWhatDifferencesCannotSee(t *testing.T) {
	for name, c := range map[string]struct {
		f                   func(x float64) float64
		x, claimed, trusted float64
	}{
		"cancellation":   {math.Tanh, 15, 1 - math.Pow(math.Tanh(15), 2), math.Pow(math.Cosh(15), -2)},
		"infinite slope": {func(x float64) float64 { return x * math.Log(max(x, 1e-300)) }, 0, math.Inf(-1), 0},
		"agreed zero":    {func(x float64) float64 { return x * math.Log(max(x, 1e-300)) }, 0, 0, 0},
	} {
		f := func(_, x []float64) (float64, error) { return c.f(x[0]), nil }
		r := gradcheck.CheckVector(f, []float64{c.claimed}, []float64{c.trusted}, []float64{c.x}, &gradcheck.Settings{Lower: []float64{0}})
		if r.Verdict != gradcheck.Inconclusive {
			t.Errorf("%s: %v", name, r)
		}
	}
}

func TestPowersAtABound(t *testing.T) {
	for _, p := range []float64{1.05, 1.1, 1.25, 1.5, 1.9} {
		for _, c := range [][3]float64{{0, 0, 0}, {0, 2, 0}, {3, 2, 0}, {0, 2, 1e-8}} {
			constant, linear, shift := c[0], c[1], c[2]
			f := func(_, x []float64) (float64, error) {
				return constant + linear*x[0] + x[0]*x[0] + math.Pow(x[0]+shift, p), nil
			}
			right, s := linear+p*math.Pow(shift, p-1), &gradcheck.Settings{Lower: []float64{0}}
			if r := gradcheck.CheckVector(f, []float64{right}, nil, []float64{0}, s); r.Verdict == gradcheck.Fail ||
				r.Verdict != gradcheck.Pass && constant == 0 && p < 1.9 {
				t.Errorf("power %g, %v: %v", p, c, r)
			}
			if r := gradcheck.CheckVector(f, []float64{right + 0.1}, nil, []float64{0}, s); r.Verdict == gradcheck.Pass ||
				r.Verdict != gradcheck.Fail && constant == 0 {
				t.Errorf("power %g, %v, off by 0.1: %v", p, c, r)
			}
		}
	}
}
