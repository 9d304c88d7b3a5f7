package gradcheck_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// noises have mean zero.
var noises = map[string]func(*rand.Rand) float64{
	"none":      func(*rand.Rand) float64 { return 0 },
	"normal":    (*rand.Rand).NormFloat64,
	"lognormal": func(rng *rand.Rand) float64 { return math.Exp(2*rng.NormFloat64()-2) - 1 },
	"Pareto":    func(rng *rand.Rand) float64 { return math.Pow(1-rng.Float64(), -1/1.5)/3 - 1 },
	"rare": func(rng *rand.Rand) float64 {
		if rng.IntN(500) == 0 {
			return 499
		}
		return -1
	},
}

// estimator returns mean plus noise.
func estimator(mean []float64, noise func(*rand.Rand) float64) func([]float64, uint64) error {
	return func(grad []float64, seed uint64) error {
		rng := rand.New(rand.NewPCG(seed, 7))
		for i, m := range mean {
			grad[i] = m + noise(rng)
		}
		return nil
	}
}

func TestBiasFalseAlarmRate(t *testing.T) {
	const runs, rate = 100, 0.02
	exact := uniform(rand.New(rand.NewPCG(1, 7)), 20, -2, 2)
	for name, noise := range noises {
		verdicts := map[gradcheck.Verdict]int{}
		for seed := range uint64(runs) {
			verdicts[gradcheck.CheckBias(estimator(exact, noise), exact, &gradcheck.Settings{Seed: seed, Draws: 200, FalseAlarm: rate}).Verdict]++
		}
		t.Log(name, verdicts)
		if verdicts[gradcheck.Fail] > runs*rate || (name == "normal" || name == "none") && verdicts[gradcheck.Pass] < runs*(1-rate) {
			t.Errorf("%s noise: %v", name, verdicts)
		}
	}
}

func TestBiasIsFound(t *testing.T) {
	exact := []float64{1, -2, 0.5}
	check := func(mean []float64, noise string) *gradcheck.Report {
		return gradcheck.CheckBias(estimator(mean, noises[noise]), exact, nil)
	}
	expect(t, check(times(math.Ln2, exact), "normal"), gradcheck.Fail, "biased", "ln 2")
	expect(t, check(times(-1, exact), "lognormal"), gradcheck.Fail, "wrong sign")
	expect(t, check([]float64{1, -2, 0.7}, "normal"), gradcheck.Fail, "only entry [2]")
	expect(t, check([]float64{1, -2, 0.5001}, "none"), gradcheck.Fail, "only entry [2]")
	expect(t, check([]float64{1, math.NaN(), 0.5}, "normal"), gradcheck.Fail, "NaN")

	exact = uniform(rand.New(rand.NewPCG(2, 7)), 300, -1, 1)
	expect(t, check(exact, "normal"), gradcheck.Pass)
	expect(t, check(times(1.02, exact), "normal"), gradcheck.Fail, "biased")

	exact = []float64{1e-3}
	expect(t, check([]float64{0}, "normal"), gradcheck.Inconclusive, "sampling noise")
}

func TestBiasStopsOnError(t *testing.T) {
	broken := errors.New("broken")
	if r := gradcheck.CheckBias(func([]float64, uint64) error { return broken }, []float64{1}, nil); !errors.Is(r.Err, broken) {
		t.Error(r)
	}
}
