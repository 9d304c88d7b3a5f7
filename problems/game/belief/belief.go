// Package belief holds what an agent thinks of the parameter θ, and how evidence changes it.
//
// Two conjugate families are built in, Gamma for Poisson counts and Gaussian for noisy
// readings. Both treat the entries of θ as independent, so that an update costs O(1).
// Any other family can take part in learning by implementing Belief.
package belief

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// Evidence is a sufficient statistic for one entry of θ, with E[Sum] = θ·Weight.
// Independent pieces of evidence on the same entry add up.
type Evidence struct {
	Entry  int     // k
	Sum    float64 // a count, or a reading times its precision
	Weight float64 // the exposure of the count, or the precision of the reading
}

// A Belief is a distribution over θ that follows Bayes' rule.
type Belief interface {
	// Len returns the number of entries of θ.
	Len() int
	// Moments returns the mean and the standard deviation of entry k.
	Moments(k int) (mean, deviation float64)
	// Sample sets theta to a draw from the belief.
	Sample(theta []float64, rng *rand.Rand)
	// Update conditions the belief on the evidence.
	Update(Evidence)
	// Divergence returns the Kullback-Leibler divergence, in nats, from the
	// prior that the belief was cloned from. It is NaN for one of another family.
	Divergence(prior Belief) float64
	// Clone returns a copy that is updated apart from the original.
	Clone() Belief
}

// A tally holds the evidence on one entry, the prior's included. In both families
// the mean is sum/weight.
type tally struct{ sum, weight float64 }

func (t *tally) add(e Evidence) { t.sum, t.weight = t.sum+e.Sum, t.weight+e.Weight }

func (t tally) mean() float64 { return t.sum / t.weight }

// tallies returns the tallies with the given moments; weight maps a mean and a variance to a weight.
func tallies(mean, deviation []float64, weight func(mean, variance float64) float64) ([]tally, error) {
	if len(mean) == 0 || len(mean) != len(deviation) {
		return nil, fmt.Errorf("a belief needs a mean and a deviation for each entry of θ, but has %d and %d", len(mean), len(deviation))
	}
	entries := make([]tally, len(mean))
	for k, m := range mean {
		w := weight(m, deviation[k]*deviation[k])
		if !(deviation[k] > 0 && w > 0 && math.Abs(m*w) <= math.MaxFloat64) {
			return nil, fmt.Errorf("entry %d of a belief has mean %g and deviation %g: both must be finite, "+
				"the deviation positive, and a gamma belief's mean positive too", k, m, deviation[k])
		}
		entries[k] = tally{m * w, w}
	}
	return entries, nil
}
