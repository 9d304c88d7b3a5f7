package gradcheck_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

var corpusSeed = flag.Uint64("corpus", 1, "seed of the corpus")

// fixedStepPasses is the usual check: central differences at 1e-6, with atol 1e-5 and rtol 1e-3.
func fixedStepPasses(p problem, claimed []float64) bool {
	value := func(x []float64) float64 { return p.f(make([]float64, len(x)), x) }
	differences := fd.Gradient(nil, value, p.x, &fd.Settings{Formula: fd.Central, Step: 1e-6})
	return slices.EqualFunc(claimed, differences, func(c, d float64) bool { return math.Abs(c-d) <= 1e-5+1e-3*math.Abs(d) })
}

type tally struct {
	cases, fixedStepPasses, diagnosed, evaluations, entries int
	verdicts                                                map[gradcheck.Verdict]int
}

func (c *tally) add(p problem, claimed []float64) *gradcheck.Report {
	r := p.check(claimed)
	if c.cases++; c.verdicts == nil {
		c.verdicts = map[gradcheck.Verdict]int{}
	}
	c.verdicts[r.Verdict]++
	c.evaluations += r.Evaluations
	c.entries += len(p.x)
	if fixedStepPasses(p, claimed) {
		c.fixedStepPasses++
	}
	return r
}

func (c *tally) String() string {
	return fmt.Sprintf("%d cases: %d pass, %d inconclusive, %d fail, at %d evaluations an entry; a fixed step passes %d and fails %d",
		c.cases, c.verdicts[gradcheck.Pass], c.verdicts[gradcheck.Inconclusive], c.verdicts[gradcheck.Fail],
		c.evaluations/c.entries, c.fixedStepPasses, c.cases-c.fixedStepPasses)
}

// knownTraps returns right gradients that have fooled other checkers, or broken other libraries.
func knownTraps() []problem {
	byNorm := func(grad, x []float64) float64 {
		floats.AddScaled(grad, 2, x)
		return math.Pow(floats.Norm(x, 2), 2)
	}
	longSequence := func(grad, x []float64) (logLikelihood float64) {
		for range 2000 {
			logLikelihood += math.Log(x[0])
		}
		grad[0] += 2000 / x[0]
		return logLikelihood
	}
	return []problem{
		{name: "1e9 + x²", f: mapValue(separable([]float64{1}, square), func(v float64) float64 { return 1e9 + v }), x: []float64{1}},
		{name: "x² + 1e-12·y", f: tinyEntry, x: []float64{1, 1}},
		{name: "1e-6·x²", f: separable([]float64{1e-6}, square), x: []float64{1}},
		{name: "squared norm", f: byNorm, x: []float64{0, 0}},
		{name: "entropy", f: softmaxEntropy, x: []float64{1, 2, 3}},
		{name: "long sequence", f: longSequence, x: []float64{0.5}},
		{name: "cold, apart", f: softMaximum(0.001), x: []float64{1, 0}},
		{name: "cold, tied", f: softMaximum(0.001), x: []float64{1, 1}},
	}
}

func tinyEntry(grad, x []float64) float64 {
	grad[0] += 2 * x[0]
	grad[1] += 1e-12
	return x[0]*x[0] + 1e-12*x[1]
}

func TestCorpusOfRightGradients(t *testing.T) {
	rng := rand.New(rand.NewPCG(*corpusSeed, 1))
	smoothProblems, kinkedProblems := knownTraps(), []problem(nil)
	for range 16 {
		smoothProblems = append(smoothProblems, awkward(rng, 2+rng.IntN(5))...)
		kinkedProblems = append(kinkedProblems, kinked(rng, 2+rng.IntN(5))...)
		for range 12 {
			smoothProblems = append(smoothProblems, badlyScaled(rng, 2+rng.IntN(8)))
		}
	}
	var smooth, kinks tally
	for _, p := range smoothProblems {
		if r := smooth.add(p, p.f.gradient(p.x)); r.Verdict == gradcheck.Fail {
			t.Errorf("%s at %v: %v", p.name, p.x, r)
		} else if r.Verdict != gradcheck.Pass {
			t.Logf("%s: inconclusive (%s)", p.name, r.Reason)
		}
	}
	for _, p := range kinkedProblems {
		if r := kinks.add(p, p.f.gradient(p.x)); r.Verdict == gradcheck.Fail {
			t.Errorf("%s at %v: %v", p.name, p.x, r)
		}
	}
	t.Logf("smooth: %v", &smooth)
	t.Logf("kinked: %v", &kinks)
	if passed := smooth.verdicts[gradcheck.Pass]; 100*passed < 95*smooth.cases {
		t.Errorf("only %d of %d smooth problems pass", passed, smooth.cases)
	}
}

// A mistake spoils g, the gradient of p, by about the given relative size where it has a size.
type mistake struct {
	kind  gradcheck.Kind
	plant func(rng *rand.Rand, p *problem, g []float64, size float64)
}

func spoil(rng *rand.Rand, g []float64, size float64, within func(i int) bool) {
	for i := range g {
		if within(i) {
			g[i] *= 1 + pick(rng, -size, size)*(1+rng.Float64())
		}
	}
}

var mistakes = []mistake{
	{gradcheck.FlippedSign, func(_ *rand.Rand, _ *problem, g []float64, _ float64) { floats.Scale(-1, g) }},
	{gradcheck.Factor, func(_ *rand.Rand, _ *problem, g []float64, size float64) { floats.Scale(1+size, g) }},
	{gradcheck.Factor, func(rng *rand.Rand, _ *problem, g []float64, _ float64) {
		floats.Scale(math.Pow(pick(rng, 2, math.Ln2, math.Ln10, 0.95, 0.05, 2000), pick(rng, -1.0, 1)), g)
	}},
	{gradcheck.Offset, func(_ *rand.Rand, _ *problem, g []float64, size float64) {
		floats.AddConst(size*floats.Norm(g, math.Inf(1)), g)
	}},
	{gradcheck.Transposed, func(_ *rand.Rand, p *problem, g []float64, _ float64) {
		rows, columns := p.settings.Shape[0], p.settings.Shape[1]
		for i, v := range slices.Clone(g) {
			g[i%columns*rows+i/columns] = v
		}
	}},
	{gradcheck.Permuted, func(rng *rand.Rand, _ *problem, g []float64, _ float64) {
		for i := 1; i < len(g); i++ { // Sattolo's shuffle, which moves every entry
			j := rng.IntN(i)
			g[i], g[j] = g[j], g[i]
		}
	}},
	{gradcheck.OneEntry, func(rng *rand.Rand, _ *problem, g []float64, size float64) {
		g[rng.IntN(len(g))] *= 1 + size
	}},
	{gradcheck.OneRow, func(rng *rand.Rand, p *problem, g []float64, size float64) {
		row := rng.IntN(p.settings.Shape[0])
		spoil(rng, g, size, func(i int) bool { return i/p.settings.Shape[1] == row })
	}},
	{gradcheck.OneColumn, func(rng *rand.Rand, p *problem, g []float64, size float64) {
		column := rng.IntN(p.settings.Shape[1])
		spoil(rng, g, size, func(i int) bool { return i%p.settings.Shape[1] == column })
	}},
	{gradcheck.OneBlock, func(rng *rand.Rand, p *problem, g []float64, size float64) {
		split := 2 + rng.IntN(len(g)-3)
		p.settings.Shape, p.settings.Blocks = nil, []gradcheck.Block{{Name: "w", Size: split}, {Name: "b", Size: len(g) - split}}
		spoil(rng, g, size, func(i int) bool { return i >= split })
	}},
	{gradcheck.WrongTerm, func(rng *rand.Rand, p *problem, g []float64, size float64) {
		w := uniform(rng, len(g), size, 2*size)
		floats.Mul(w, g)
		floats.Div(w, p.x)
		penalty := separable(w, square)
		p.settings.Terms = map[string]gradcheck.Func{"loss": p.f.objective, "penalty": penalty.objective}
		p.f = sum(p.f, penalty)
		floats.AddScaled(g, pick(rng, 0.0, 2, -1), penalty.gradient(p.x))
	}},
	{gradcheck.NotANumber, func(rng *rand.Rand, _ *problem, g []float64, _ float64) {
		g[rng.IntN(len(g))] = pick(rng, math.NaN(), math.Inf(1))
	}},
}

func TestCorpusOfMistakes(t *testing.T) {
	rng := rand.New(rand.NewPCG(*corpusSeed, 2))
	var wrong tally
	for round := range 40 {
		for _, m := range mistakes {
			rows, columns := 2+rng.IntN(3), 3+rng.IntN(2)
			p := badlyScaled(rng, rows*columns)
			p.settings.Shape = []int{rows, columns}
			p.settings.Constants = map[string]float64{"γ": 0.95, "K": 2000}
			claimed, size := p.f.gradient(p.x), math.Pow10(-1-round%4)
			m.plant(rng, &p, claimed, size)
			switch r := wrong.add(p, claimed); {
			case r.Verdict == gradcheck.Pass:
				t.Errorf("%s: a mistake (%s, size %g) passes", p.name, m.kind, size)
			case r.Diagnosis.Kind == m.kind:
				wrong.diagnosed++
			default:
				t.Logf("%s: %s of size %g is reported as %s", p.name, m.kind, size, r.Summary())
			}
		}
	}
	t.Logf("mistakes: %v; %d are diagnosed", &wrong, wrong.diagnosed)
	if 100*wrong.diagnosed < 90*wrong.cases {
		t.Errorf("only %d of %d mistakes are diagnosed", wrong.diagnosed, wrong.cases)
	}
}

// The caution that spares a right gradient on an awkward function must not pass a wrong one.
func TestCorpusOfMistakesInAwkwardPlaces(t *testing.T) {
	rng := rand.New(rand.NewPCG(*corpusSeed, 3))
	var wrong tally
	for round := range 12 {
		for _, p := range awkward(rng, 2+rng.IntN(5)) {
			claimed, size := p.f.gradient(p.x), math.Pow10(-1-round%4)
			if floats.Norm(claimed, 2) < 1e-6 || p.name == "optimum" {
				continue // a multiple of zero is no mistake
			}
			floats.Scale(1+size, claimed)
			if r := wrong.add(p, claimed); r.Verdict == gradcheck.Pass {
				t.Errorf("%s at %v: a factor of 1 + %g passes", p.name, p.x, size)
			} else if r.Verdict != gradcheck.Fail {
				t.Logf("%s, factor 1 + %g: inconclusive (%s)", p.name, size, r.Reason)
			}
		}
	}
	t.Logf("awkward mistakes: %v", &wrong)
}

func TestFiniteStaysWithinItsErrorBound(t *testing.T) {
	rng := rand.New(rand.NewPCG(*corpusSeed, 4))
	for range 10 {
		problems := slices.Concat(awkward(rng, 3), knownTraps())
		for range 20 {
			problems = append(problems, badlyScaled(rng, 4))
		}
		for _, p := range problems {
			if p.name == "loose solver" {
				continue // Finite differentiates what f computes, which is not the exact solution
			}
			grad, errs := make([]float64, len(p.x)), make([]float64, len(p.x))
			if _, err := gradcheck.Finite(grad, errs, p.f.objective, p.x, &p.settings); err != nil {
				t.Fatalf("%s: %v", p.name, err)
			}
			for i, want := range p.f.gradient(p.x) {
				if !(math.Abs(grad[i]-want) <= errs[i]) {
					t.Errorf("%s at %v: entry %d is %g ± %g, want %g", p.name, p.x, i, grad[i], errs[i], want)
				}
			}
		}
	}
}

// The other ways to judge a gradient share the differences, but not the logic around them.
func TestCorpusByOtherMeans(t *testing.T) {
	means := map[string]func(p problem, claimed []float64) *gradcheck.Report{
		"directions": func(p problem, claimed []float64) *gradcheck.Report {
			p.settings.Budget = 200
			return p.check(claimed)
		},
		"trusted": func(p problem, claimed []float64) *gradcheck.Report {
			p.settings.Budget = 200
			return gradcheck.CheckVector(p.f.objective, claimed, p.f.gradient(p.x), p.x, &p.settings)
		},
		"routes": func(p problem, claimed []float64) *gradcheck.Report {
			return gradcheck.CompareGradients(p.f.objective, routes(claimed, claimed), p.x, &p.settings)
		},
	}
	for name, check := range means {
		rng := rand.New(rand.NewPCG(*corpusSeed, 5))
		problems := slices.Concat(awkward(rng, 16), kinked(rng, 16))
		for _, p := range problems {
			if r := check(p, p.f.gradient(p.x)); r.Verdict == gradcheck.Fail {
				t.Errorf("by %s, %s: %v", name, p.name, r)
			}
		}
		for range 20 {
			p := badlyScaled(rng, 16)
			g := p.f.gradient(p.x)
			right, wrong := check(p, g), check(p, times(1.0001, g))
			if right.Verdict != gradcheck.Pass || wrong.Verdict != gradcheck.Fail {
				t.Errorf("by %s, %s: right gradient: %v\nwrong gradient: %v", name, p.name, right, wrong)
			}
		}
	}
}
