package hmm

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

func (l *Language) all() (sequences [][]float64) {
	symbols := make([]int, l.model.length)
	for k := range l.Len() {
		l.Sequence(symbols, k)
		sequence := make([]float64, len(symbols))
		for at, symbol := range symbols {
			sequence[at] = float64(symbol)
		}
		sequences = append(sequences, sequence)
	}
	return sequences
}

// bruteForce tries every sequence on the model with all varying parameters set to 1,
// and returns in order those that some type can produce.
func (p problem) bruteForce(possible []bool, length int) (found [][]float64) {
	values, fixed := fields(&p.params), fields(&p.Fixed)
	allowed := func(f, k int) bool {
		return (*fixed[f] == nil || (*values[f])[k] != 0) && (f != 0 || possible == nil || possible[k])
	}
	or, and := func(a, b bool) bool { return a || b }, func(a, b bool) bool { return a && b }
	for code := range int(math.Pow(float64(p.Symbols), float64(length))) {
		sequence := make([]float64, length)
		for at := range slices.Backward(sequence) {
			sequence[at], code = float64(code%p.Symbols), code/p.Symbols
		}
		for i := range p.Types {
			if textbook(p, i, sequence, allowed, false, or, and) {
				found = append(found, sequence)
				break
			}
		}
	}
	return found
}

func TestExactMatchesBruteForce(t *testing.T) {
	for seed := range seeds(400) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 2))
			p, length := randomProblem(rng, seed%2 == 0), oneOf(rng, 1, 2, 4, 7)
			if p.States > 9 || p.Types > 3 {
				length = min(length, 3)
			}
			var possible []bool
			if rng.IntN(3) > 0 {
				for _, v := range p.params.Transitions {
					possible = append(possible, v != 0)
				}
			}
			l := must(Enumerate(p.Structure, possible, length))
			got, want := slices.SortedFunc(slices.Values(l.all()), slices.Compare), p.bruteForce(possible, length)
			if !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("got sequences %v, want %v", got, want)
			}
			p.checkExact(t, rng, l)
		})
	}
}

func (p problem) checkExact(t *testing.T, rng *rand.Rand, l *Language) {
	e, sequences := must(l.NewExact()), l.all()
	prob := randomValues(rng, p.Types*l.Len(), 0)
	e.Forward(prob, p.varying())
	cotangent := make([]float64, len(prob))
	for range min(len(prob), 200) {
		k := rng.IntN(len(prob))
		if want := p.logLikelihood(k/l.Len(), sequences[k%l.Len()]); !near(math.Log(prob[k]), want, 1e-12) {
			t.Fatalf("probability %d is %v, want %v", k, prob[k], math.Exp(want))
		}
		cotangent[k] = rng.NormFloat64()
	}
	for range 2 {
		grad := p.wanted(rng)
		e.Backward(grad, p.varying(), cotangent)
		p.checkGradient(t, rng, grad, sequences, cotangent)
	}
}

func TestPublishedLanguages(t *testing.T) {
	for want, cells := range map[int]string{480_654: fireRescue, 300_874: behaviorComparison} {
		p := gridProblem(rand.New(rand.NewPCG(1, 1)), strings.Fields(cells), strings.Fields(paperSensors), 2)
		l := must(Enumerate(p.Structure, nil, 12))
		if l.Len() != want {
			t.Fatalf("got %d sequences, want %d", l.Len(), want)
		}
		prob, total := make([]float64, 2*want), 0.0
		must(l.NewExact()).Forward(prob, p.params)
		for _, v := range prob {
			total += v
		}
		if !near(total, 2, 1e-10) {
			t.Errorf("the probabilities of two types sum to %v", total)
		}
	}
}

func TestLargeSparseLanguage(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	p := randomGrid(rng, 24, 2)
	p.Fixed.Initial = nil
	p.checkExact(t, rng, must(Enumerate(p.Structure, nil, 3)))
}

func TestTooManyIsRefused(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	rng := rand.New(rand.NewPCG(1, 1))
	// The second state is never left and emits its own symbol, so there are few sequences, all long.
	absorbing := Params{[]float64{1, 1, 0, 1}, []float64{1, 0, 0, 1}, []float64{1, 0}}
	for _, c := range []struct {
		s      Structure
		length int
		want   string
	}{
		{coin().Structure, 24, "8388608"},
		{coin().Structure, 100_000, "8388608"},
		{randomGrid(rng, 200, 2).Structure, 100_000, "limit"},
		{Structure{Types: 1, States: 1000, Symbols: 1}, 100_000, "steps"},
		{Structure{Types: 1, States: 2, Symbols: 2, Fixed: absorbing}, 100_000, "memory limit"},
	} {
		if _, err := Enumerate(c.s, nil, c.length); !errors.Is(err, ErrTooMany) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d states, length %d: got error %v, want one with %q", c.s.States, c.length, err, c.want)
		}
	}
	if l := must(Enumerate(coin().Structure, nil, 23)); l.Len() != MaxSequences {
		t.Errorf("got %d sequences, want %d", l.Len(), MaxSequences)
	}
}
