package learn

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/model"
)

// The updates of sections 4.1 and 4.2 are written out here for a quadratic game in a box, with
// the gradient of eq. 11 taken by a complex step. They share only the samples of θ with the package.
func TestSection4AsPrinted(t *testing.T) {
	const steps, radius, bound, seed = 40, 0.8, 3.2, 6
	homes := []float64{0, 1.5, 2, 2.5, 5}
	w := pathWorld(homes, radius, 0.5, uneven)
	w.Stage.Region = model.Box{Lower: []float64{-bound}, Upper: []float64{bound}}
	run := play(t, w, Settings{
		Steps: steps, Snapshots: steps + 1, Silent: true, Penalty: model.Penalty{Rule: model.Squared, Start: 0.1},
		Alpha: &Schedule{Start: 0.1, Power: 0.6}, Beta: &Schedule{Start: 0.7, Power: 0.3, Span: 4},
	}, seed)

	x, lambda := slices.Clone(homes), slices.Repeat([]float64{0.1}, 4) // edge e joins e and e + 1
	penalised := func(n int, own complex128, theta float64) complex128 {
		re := func(v float64) complex128 { return complex(v, 0) }
		j := re(uneven.Gain[n]*theta)*own - (own-re(homes[n]))*(own-re(homes[n]))
		for _, m := range []int{n - 1, n + 1} {
			if m >= 0 && m < len(x) {
				apart := own - re(x[m])
				g := apart*re(math.Copysign(1, real(apart))) - radius
				j -= re(uneven.Coupling[n])*apart*apart + re(lambda[min(n, m)])*g*g
			}
		}
		return j
	}
	sums := make([]float64, len(x)) // of each agent's readings, which have the precision 1; the prior's is 1/9
	for step := range steps {
		alpha, beta := 0.1*math.Pow(float64(step+1), -0.6), 0.7*math.Pow(1+float64(step)/4, -0.3)
		next, random, precision := make([]float64, len(x)), newStreams(seed, step), 1.0/9+float64(step)
		for n := range x {
			sample := sums[n]/precision + random.of(n, guessing).NormFloat64()/math.Sqrt(precision)
			next[n] = min(max(x[n]+alpha*imag(penalised(n, complex(x[n], 1e-30), sample))/1e-30, -bound), bound)
			sums[n] += 0.5 + random.of(n, sensing).NormFloat64()
		}
		for e := range lambda {
			lambda[e] = max(0, lambda[e]+beta*(math.Abs(x[e]-x[e+1])-radius))
		}
		x = next
		allNear(t, "actions", run.Snapshots[step+1].Actions, x, 1e-12)
	}
	allNear(t, "multipliers", run.Multipliers, lambda, 1e-12)
	if slices.Min(lambda) != 0 || slices.Max(lambda) < 1 || x[4] != bound {
		t.Errorf("the test misses a projection: it ends at %v with the multipliers %v", x, lambda)
	}
}

// Agents who earn wθx − x² and know θ go, with α = ¼, half the way to wθ/2 in each step.
// So Rₙ(T) = (wθ/2)²·(1 − 4^−T)·4/3.
func TestRegretsAndBoundsInClosedForm(t *testing.T) {
	gains := []float64{1, 3}
	w := pathWorld([]float64{0, 0}, 50, 2, model.Quadratic{Gain: gains, Anchor: []float64{1}, Coupling: []float64{0}})
	study := Study{
		World: func(uint64) (*World, error) { return w, nil }, Runs: 2,
		Settings: &Settings{Policy: Full, Steps: 5, ReferenceSteps: 400, Alpha: &Schedule{Start: 0.25}},
	}
	w.FeatureBounds = []float64{100}
	s, shortfall := must(study.Run(t.Context())), (1-math.Pow(4, -5))*4/3
	allNear(t, "regrets", s.AgentRegret.Mean, []float64{shortfall, 9 * shortfall}, 1e-12)
	near(t, "the worst regret", s.Measures["worst_regret"].Mean, 9*shortfall, 1e-12)
	near(t, "Theorem 5's bound", s.Measures["learning_loss_bound"].Mean, 10*shortfall/5, 1e-12)
	near(t, "its margin, (W(T) − W(0))/T", s.Measures["learning_loss_margin"].Mean, 10*(1-math.Pow(4, -5))/5, 1e-12)
	if b := s.RegretBound; b.Exceeded != 2 || b.Vacuous || !math.IsInf(b.LeastM, 1) {
		t.Errorf("agents who learn nothing have the bound 0, but got %+v", b)
	}

	study.Settings.Policy, study.Runs = Thompson, 1
	s, o := must(study.Run(t.Context())), must(Assess(t.Context(), w, study.Settings, 0))
	near(t, "the sum of the regrets", floats.Sum(o.AgentRegret), o.Regret[5], 1e-10)
	var least float64
	for n, b := range o.Beliefs {
		mean, _ := b.Moments(0)
		ratio := 1 / (1 + 9*10.0) // of the variance after ten readings to the prior's
		root := math.Sqrt(5 * (ratio - 1 - math.Log(ratio) + mean*mean/9))
		near(t, "Theorem 3's bound", s.RegretBound.Bounds[n], 100*root, 1e-9)
		least = max(least, o.AgentRegret[n]/root)
	}
	near(t, "the least M", s.RegretBound.LeastM, least, 1e-12)
	if b := s.RegretBound; b.Exceeded != 0 || !b.Vacuous {
		t.Errorf("a bound far above the regret of never moving gives %+v", b)
	}
	if w.FeatureBounds = nil; must(study.Run(t.Context())).RegretBound.Bounds != nil {
		t.Error("there is a bound without an M")
	}
}

func TestTrackedBeliefs(t *testing.T) {
	w := tethered(2)
	w.Theta, w.Priors = []float64{4}, []belief.Belief{must(belief.Gaussian([]float64{1}, []float64{3}))}
	run := play(t, w, Settings{Steps: 20, TrackBeliefs: true}, 1)
	if want := []int{0, 1, 2, 3, 4, 6, 8, 12, 16, 20}; !slices.Equal(run.BeliefSteps, want) {
		t.Fatalf("beliefs were measured at %v", run.BeliefSteps)
	}
	for i, step := range run.BeliefSteps {
		near(t, "the deviation", run.BeliefDeviation[i], 1/math.Sqrt(1.0/9+2*float64(step)), 1e-12)
	}
	mean, deviation := run.Beliefs[1].Moments(0) // both agents hold both readings
	near(t, "the prior's error", run.BeliefError[0], 3, 1e-12)
	near(t, "the last error", run.BeliefError[9], math.Abs(mean-4), 1e-12)
	allNear(t, "the final moments", []float64{run.BeliefMeans[1], run.BeliefDeviations[1]}, []float64{mean, deviation}, 0)
}
