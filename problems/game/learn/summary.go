package learn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/problems/game/model"
)

// An Estimate is a mean over runs. Its standard error is zero if there is only one.
type Estimate struct {
	Mean   float64 `json:"mean"`
	Stderr float64 `json:"stderr"`
}

// A Curve holds a series of estimates: unless it says otherwise, one for each step t = 0…T.
type Curve struct{ Mean, Stderr []float64 }

// A Summary holds the means and standard errors of a study.
type Summary struct {
	Runs                                     int // that finished
	Welfare, Violation, Stationarity, Regret Curve
	Measures                                 map[string]Estimate // those of Outcome that every run has

	// BeliefError and BeliefDeviation have an entry for each of the BeliefSteps, as in a Trajectory.
	BeliefSteps                  []int
	BeliefError, BeliefDeviation Curve

	// AgentRegret has an entry for each agent, and RegretBound sets Theorem 3 beside it. They are
	// empty unless every run has reference runs and the same number of agents.
	AgentRegret Curve
	RegretBound *RegretBound

	Lost []LostPart // in any run

	// The rest is of the first run alone, as in its World and its Trajectory.
	Stage                         *model.Stage
	Theta                         []float64
	Snapshots                     []Snapshot
	Multipliers                   []float64
	BeliefMeans, BeliefDeviations []float64
	CutEdges                      int
}

func summarise(outcomes []*Outcome) *Summary {
	first := outcomes[0]
	s := &Summary{
		Runs: len(outcomes), Measures: map[string]Estimate{},
		Snapshots: first.Snapshots, Multipliers: first.Multipliers, CutEdges: first.CutEdges,
		BeliefSteps: first.BeliefSteps, BeliefMeans: first.BeliefMeans, BeliefDeviations: first.BeliefDeviations,
		Welfare:         curve(outcomes, func(o *Outcome) []float64 { return o.Welfare }),
		Violation:       curve(outcomes, func(o *Outcome) []float64 { return o.Violation }),
		Stationarity:    curve(outcomes, func(o *Outcome) []float64 { return o.Stationarity }),
		Regret:          curve(outcomes, func(o *Outcome) []float64 { return o.Regret }),
		AgentRegret:     curve(outcomes, func(o *Outcome) []float64 { return o.AgentRegret }),
		BeliefError:     curve(outcomes, func(o *Outcome) []float64 { return o.BeliefError }),
		BeliefDeviation: curve(outcomes, func(o *Outcome) []float64 { return o.BeliefDeviation }),
	}
	if s.AgentRegret.Mean != nil {
		s.RegretBound = regretBound(s, outcomes)
	}
	for _, o := range outcomes {
		s.Lost = append(s.Lost, o.Lost...)
	}
	for name := range first.Measures {
		var sample []float64
		for _, o := range outcomes {
			if v, ok := o.Measures[name]; ok {
				sample = append(sample, v)
			}
		}
		if len(sample) == len(outcomes) {
			s.Measures[name] = estimate(sample)
		}
	}
	return s
}

// curve averages a series over the runs. It is empty unless all have the series, at one length.
func curve(outcomes []*Outcome, series func(*Outcome) []float64) (c Curve) {
	if slices.ContainsFunc(outcomes, func(o *Outcome) bool { return len(series(o)) != len(series(outcomes[0])) }) {
		return c
	}
	sample := make([]float64, len(outcomes))
	for t := range series(outcomes[0]) {
		for i, o := range outcomes {
			sample[i] = series(o)[t]
		}
		e := estimate(sample)
		c.Mean, c.Stderr = append(c.Mean, e.Mean), append(c.Stderr, e.Stderr)
	}
	return c
}

// estimate returns the mean of a sample and its standard error. A sample of equal values
// gives exactly that value and zero, which rounding in the sums would not.
func estimate(sample []float64) Estimate {
	if slices.Min(sample) == slices.Max(sample) {
		return Estimate{Mean: sample[0]}
	}
	mean, variance := stat.MeanVariance(sample, nil)
	return Estimate{mean, math.Sqrt(max(0, variance) / float64(len(sample)))}
}
