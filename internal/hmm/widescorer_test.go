package hmm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestWideScorerMatchesTheTextbook(t *testing.T) {
	var c wideScorer
	for seed := range seeds(200) {
		rng := rand.New(rand.NewPCG(seed, 4))
		p, sequence := randomProblem(rng, false), make([]int32, oneOf(rng, 1, 2, 4, 5, 9, 23))
		floating := make([]float64, len(sequence))
		for at := range sequence {
			sequence[at] = rng.Int32N(int32(p.Symbols))
			floating[at] = float64(sequence[at])
		}
		m := must(newModel(p.Structure, len(sequence)))
		got, want := c.forward(m, p.ofType(p.params, 0), sequence).log(), p.logLikelihood(0, floating)
		if !near(got, want, 1e-12) {
			t.Fatalf("seed %d: log-likelihood %v, want %v", seed, got, want)
		}
		grad := p.wanted(rng)
		grad.fill(0)
		c.backward(p.ofType(grad, 0), widen(2))
		p.checkGradient(t, rng, grad, [][]float64{floating}, []float64{2})
	}
}

// In each case two states never mix, so one path explains the sequence to within rounding.
func TestFadedStatesAreNotLost(t *testing.T) {
	apart := []float64{1, 0, 0, 1}
	for _, c := range []struct {
		name               string
		emissions, initial []float64
		zeros, ones        int
		want               float64 // along the path that stays in the second state
	}{
		{"overtaken", []float64{0.9, 0.1, 0.1, 0.9}, []float64{1, 1}, 1000, 2000, 1000*math.Log(0.1) + 2000*math.Log(0.9)},
		{"sole survivor", []float64{1, 0, 0.1, 0.9}, []float64{1, 1}, 1000, 1, 1000*math.Log(0.1) + math.Log(0.9)},
		{"never entered", []float64{0.9, 0.1, 0.1, 0.9}, []float64{0, 1}, 1000, 0, 1000 * math.Log(0.1)},
		{"tiny from the start", []float64{1, 0, 1e-200, 1}, []float64{1, 1e-200}, 1, 1, 400 * math.Log(0.1)},
		{"unnormalised", []float64{90, 10, 10, 90}, []float64{1, 1}, 400, 800, 400*math.Log(10) + 800*math.Log(90)},
	} {
		p := Params{apart, c.emissions, c.initial}
		s := Structure{Types: 1, States: 2, Symbols: 2, Fixed: Params{nil, p.Emissions, p.Initial}}
		sequence := append(make([]float64, c.zeros), slices.Repeat([]float64{1}, c.ones)...)
		for _, e := range engines {
			b, grad := must(newBatch(s, 1, len(sequence), e.build)), Params{Transitions: make([]float64, 4)}
			given := Params{Transitions: slices.Clone(apart)}
			if got := score(t, b, given, sequence)[0]; !near(got, c.want, 1e-12) {
				t.Errorf("%s, %s: log-likelihood %v, want %v", c.name, e.name, got, c.want)
			}
			given.fill(math.NaN())
			b.Backward(grad, Params{}, nil, []float64{1})
			got := grad.Transitions
			if floats.HasNaN(got) || math.Abs(got[0]) > 1e-12 || !near(got[3], float64(len(sequence)-1), 1e-12) {
				t.Errorf("%s, %s: gradient %v", c.name, e.name, got)
			}
		}
	}
}

// Parameters of all magnitudes make beliefs underflow at any position.
func TestExtremeParametersMatchLogSpace(t *testing.T) {
	for _, e := range engines {
		for seed := range seeds(60) {
			rng := rand.New(rand.NewPCG(seed, 5))
			p, length, spread := randomProblem(rng, e.sensed), oneOf(rng, 3, 12, 60), oneOf(rng, 30.0, 100, 600)
			for _, field := range fields(&p.params) {
				for k := range *field {
					(*field)[k] *= math.Exp(-spread * rng.Float64())
				}
			}
			all := randomSequences(rng, 2, length, p.Symbols)
			for k, got := range score(t, must(newBatch(p.Structure, 2, length, e.build)), p.params, all) {
				if want := p.logLikelihood(k/2, all[k%2*length:][:length]); !near(got, want, 1e-12) {
					t.Errorf("%s, seed %d: log-likelihood %v, want %v", e.name, seed, got, want)
				}
			}
		}
	}
}
