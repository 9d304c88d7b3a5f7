package hmm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/kernel"
)

// engines forces each engine and layout, with and without room to keep its forward pass.
var engines = []struct {
	name   string
	sensed bool // whether it needs fixed emissions and starts
	build  func(*model, *corpus) (engine, error)
}{
	{"dense", false, middleWith(0, keptBytes)},
	{"dense recomputing", false, middleWith(0, 0)},
	{"banded", false, middleWith(1, keptBytes)},
	{"sparse", false, middleWith(2, keptBytes)},
	{"support", true, func(m *model, c *corpus) (engine, error) { return newSupportEngine(m, c, keptBytes) }},
	{"support recomputing", true, func(m *model, c *corpus) (engine, error) { return newSupportEngine(m, c, 100) }},
}

func middleWith(layout int, kept float64) func(*model, *corpus) (engine, error) {
	return func(m *model, c *corpus) (engine, error) {
		m.layout = m.layouts()[layout]
		return newMiddleEngine(m, c, 3, kept)
	}
}

func score(t testing.TB, b *Batch, p Params, sequences []float64) []float64 {
	t.Helper()
	logLik := make([]float64, len(b.scores.logLik))
	if err := b.Forward(logLik, p, sequences); err != nil {
		t.Fatal(err)
	}
	return logLik
}

func TestEnginesMatchTheTextbook(t *testing.T) {
	for _, e := range engines {
		for seed := range seeds(100) {
			t.Run(fmt.Sprint(e.name, seed), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, 1))
				p, count, length := randomProblem(rng, e.sensed), oneOf(rng, 1, 4, 12), oneOf(rng, 1, 2, 3, 6, 21)
				if p.Fixed.Transitions == nil && rng.IntN(3) == 0 {
					scaleRow(p.params.Transitions, oneOf(rng, 1e-9, 1e9)) // This forces rescaling.
				}
				b := must(newBatch(p.Structure, count, length, e.build))
				for range 2 { // The second round meets what the first left in the buffers.
					p.checkBatch(t, rng, b, randomSequences(rng, count, length, p.Symbols))
				}
			})
		}
	}
}

func (p problem) checkBatch(t *testing.T, rng *rand.Rand, b *Batch, all []float64) {
	sequences := slices.Collect(slices.Chunk(all, b.corpus.length))
	logLik := score(t, b, p.varying(), all)
	cotangent, weights := make([]float64, len(logLik)), make([]float64, len(logLik))
	for k, got := range logLik {
		want := p.logLikelihood(k/len(sequences), sequences[k%len(sequences)])
		if !near(got, want, 1e-12) {
			t.Fatalf("log-likelihood %d is %v, want %v", k, got, want)
		}
		if !math.IsInf(want, -1) && rng.IntN(5) > 0 {
			cotangent[k] = rng.NormFloat64()
			weights[k] = cotangent[k] / math.Exp(want)
		}
	}
	for range 2 {
		grad := p.wanted(rng)
		b.Backward(grad, p.varying(), all, cotangent)
		p.checkGradient(t, rng, grad, sequences, weights)
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 3))
	for _, e := range engines {
		p := denseProblem(rng, 4, 3, 2)
		if !e.sensed {
			p.Fixed = Params{}
		}
		b, sequences := must(newBatch(p.Structure, 6, 9, e.build)), randomSequences(rng, 6, 9, 3)
		x, grad, cotangent := p.varying(), p.varying(), randomValues(rng, 12, 0)
		score(t, b, x, sequences)
		b.Backward(grad, x, sequences, cotangent)
		for f, field := range fields(&x) {
			if *field == nil {
				continue
			}
			start := *field
			want := fd.Gradient(nil, func(moved []float64) float64 {
				*field = moved
				return floats.Dot(cotangent, score(t, b, x, sequences))
			}, start, &fd.Settings{Formula: fd.Central, Step: 1e-6})
			if *field = start; !floats.EqualApprox(*fields(&grad)[f], want, 1e-7) {
				t.Errorf("%s, field %d: got %v, want %v", e.name, f, *fields(&grad)[f], want)
			}
		}
	}
}

// coin has two states that each emit symbols 0 and 1 with probability ½, and never symbol 2.
func coin() problem {
	p := Params{[]float64{0.9, 0.1, 0.3, 0.7}, []float64{0.5, 0.5, 0, 0.5, 0.5, 0}, []float64{0.25, 0.75}}
	return problem{Structure{Types: 1, States: 2, Symbols: 3, Fixed: Params{nil, p.Emissions, p.Initial}}, p}
}

func TestLongSequencesDoNotUnderflow(t *testing.T) {
	p := coin()
	for _, e := range engines {
		for _, length := range []int{2000, 100_000} {
			b, sequence, grad := must(newBatch(p.Structure, 1, length, e.build)), make([]float64, length), p.varying()
			if got, want := score(t, b, p.params, sequence)[0], -float64(length)*math.Ln2; !near(got, want, 1e-12) {
				t.Errorf("%s: log-likelihood %v, want %v", e.name, got, want)
			}
			// The chain starts in (¼, ¾) and its distance from (¾, ¼) shrinks by 0.6 a step.
			b.Backward(grad, p.params, sequence, []float64{1})
			visits := 0.75*float64(length-1) - 0.5/0.4
			for k, want := range []float64{visits, visits, float64(length-1) - visits, float64(length-1) - visits} {
				if !near(grad.Transitions[k], want, 1e-10) {
					t.Errorf("%s: derivative %d is %v, want %v", e.name, k, grad.Transitions[k], want)
				}
			}
		}
	}
}

// A state that explains the ending far better, but cannot be reached, must not hide the one that can.
func TestUnreachableStateDoesNotSwampTheEnding(t *testing.T) {
	p := Params{[]float64{1, 0, 0, 1}, []float64{1e-60, 1}, []float64{1, 0}}
	b := must(NewBatch(Structure{Types: 1, States: 2, Symbols: 1}, 1, 17))
	if got, want := score(t, b, p, make([]float64, 17))[0], 17*math.Log(1e-60); !near(got, want, 1e-12) {
		t.Errorf("log-likelihood %v, want %v", got, want)
	}
}

func TestCotangentOnImpossibleSequenceGivesNaN(t *testing.T) {
	p, sequences := coin(), []float64{0, 1, 0, 2}
	for _, e := range engines {
		b, grad := must(newBatch(p.Structure, 2, 2, e.build)), p.varying()
		if logLik := score(t, b, p.params, sequences); !math.IsInf(logLik[1], -1) {
			t.Errorf("%s: log-likelihood %v, want -Inf", e.name, logLik[1])
		}
		if b.Backward(grad, p.params, sequences, []float64{1, 1}); !math.IsNaN(grad.Transitions[0]) {
			t.Errorf("%s: gradient %v, want NaN", e.name, grad.Transitions)
		}
	}
}

func TestNonFiniteParametersLeaveNoTrace(t *testing.T) {
	p, sequence := coin(), []float64{0, 1, 0, 1}
	for _, e := range engines {
		for _, bad := range []float64{math.NaN(), math.Inf(1)} {
			b, spoilt, grad := must(newBatch(p.Structure, 1, 4, e.build)), p.varying(), p.varying()
			spoilt.Transitions[1] = bad
			logLik := score(t, b, spoilt, sequence)
			b.Backward(grad, spoilt, sequence, []float64{1})
			if kernel.Finite(logLik) || kernel.Finite(grad.Transitions) {
				t.Errorf("%s: %v gave %v with gradient %v", e.name, bad, logLik, grad.Transitions)
			}
			p.checkBatch(t, rand.New(rand.NewPCG(1, 1)), b, sequence)
		}
	}
}

func TestBadSymbolsAreNamed(t *testing.T) {
	p := coin()
	b := must(NewBatch(p.Structure, 2, 3))
	for _, tail := range [][]float64{{0, 3}, {0, 0.5}, {0, -2}, {0, math.Inf(1)}, {0, 1 << 32}, {-1, 3}, {math.NaN(), -2}} {
		err := b.Forward(make([]float64, 2), p.params, append([]float64{0, 1, -1, 1}, tail...))
		if err == nil || !strings.Contains(err.Error(), "sequence 1 ") || !strings.Contains(err.Error(), "position 2") {
			t.Errorf("%v: got error %v", tail, err)
		}
	}
}

func TestBadStructuresAreRefused(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	for _, c := range []struct {
		s             Structure
		count, length int
		want          string
	}{
		{Structure{Types: 1, Symbols: 2}, 1, 1, "at least one"},
		{Structure{Types: 1, States: 2, Symbols: 2, Pattern: &kernel.CSR{Rows: 3, Cols: 3}}, 1, 1, "3×3"},
		{Structure{Types: 1, States: 2, Symbols: 2, Fixed: Params{Initial: []float64{1}}}, 1, 1, "initial"},
		{Structure{Types: 1, States: 1 << 20, Symbols: 2}, 1, 1, "limit"},
		{coin().Structure, -1, 1, "-1 sequences"},
		{coin().Structure, 1 << 20, 1 << 20, "memory limit"},
		{Structure{Types: 1, States: 500, Symbols: 2}, 1, 1 << 20, "memory limit"},
	} {
		if _, err := NewBatch(c.s, c.count, c.length); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got error %v, want one with %q", err, c.want)
		}
	}
}

func TestSupportPastTheMemoryLimitIsRefused(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64 << 20))
	const length = 10_000
	p := randomGrid(rand.New(rand.NewPCG(1, 1)), 32, 2)
	err := must(NewBatch(p.Structure, 1, length)).Forward(make([]float64, 2), p.params, make([]float64, length))
	if err == nil || !strings.Contains(err.Error(), "memory limit") {
		t.Errorf("got error %v", err)
	}
}

func TestEmptyBatches(t *testing.T) {
	p := coin()
	for _, e := range engines {
		for _, size := range [][2]int{{0, 3}, {2, 0}} {
			b, grad := must(newBatch(p.Structure, size[0], size[1], e.build)), p.varying()
			logLik := score(t, b, p.params, nil)
			b.Backward(grad, p.params, nil, slices.Repeat([]float64{1}, size[0]))
			if all := append(logLik, grad.Transitions...); floats.Norm(all, 1) != 0 {
				t.Errorf("%s, %v: got %v, want zeros", e.name, size, all)
			}
		}
	}
}

func TestEngineFollowsStructure(t *testing.T) {
	for _, w := range workloads() {
		_, got := must(NewBatch(w.Structure, w.count, w.length)).engine.(*supportEngine)
		if want := w.States > 1000; got != want {
			t.Errorf("%s: walks supports is %v, want %v", w.name, got, want)
		}
	}
}

// steadyRuns returns one value and gradient for each engine, on enough work to need many tasks.
func steadyRuns(t *testing.T) map[string]func() [2][]float64 {
	runs := map[string]func() [2][]float64{}
	for _, w := range workloads() {
		w.count = min(w.count, 100)
		runs[w.name] = w.batchRun(t)
	}
	small := workloads()[0]
	small.length = 8
	runs["exact"] = small.exactRun()
	return runs
}

func TestSameBitsAtAnyThreadCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	want := map[string][]float64{}
	for name, run := range steadyRuns(t) {
		results := run()
		want[name] = slices.Concat(results[:]...)
	}
	runtime.GOMAXPROCS(5)
	for name, run := range steadyRuns(t) {
		if results := run(); !slices.Equal(slices.Concat(results[:]...), want[name]) {
			t.Errorf("%s differs between 1 thread and 5", name)
		}
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties the pool of matrix panels at random")
	}
	for name, run := range steadyRuns(t) {
		if n := testing.AllocsPerRun(3, func() { run() }); n > 0 {
			t.Errorf("%s allocates %v times a run", name, n)
		}
	}
}
