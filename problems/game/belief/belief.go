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

// parameters are those of the distribution of one entry of θ. Both families are conjugate to
// their evidence, so Bayes' rule adds the evidence to the parameters, and the mean is sum/weight.
type parameters struct{ sum, weight float64 }

func (t *parameters) add(e Evidence) { t.sum, t.weight = t.sum+e.Sum, t.weight+e.Weight }

func (t parameters) mean() float64 { return t.sum / t.weight }

// fromMoments returns the parameters of each entry that give it the mean and the deviation.
// weight is the family's formula for its weight, given a mean and a variance.
func fromMoments(mean, deviation []float64, weight func(mean, variance float64) float64) ([]parameters, error) {
	if len(mean) == 0 || len(mean) != len(deviation) {
		return nil, fmt.Errorf("a belief needs a mean and a deviation for each entry of θ, but has %d and %d", len(mean), len(deviation))
	}
	entries := make([]parameters, len(mean))
	for k, m := range mean {
		w := weight(m, deviation[k]*deviation[k])
		positive := deviation[k] > 0 && w > 0
		finite := math.Abs(m*w) <= math.MaxFloat64
		if !positive || !finite {
			return nil, fmt.Errorf("entry %d of a belief has mean %g and deviation %g: both must be finite, "+
				"the deviation positive, and a gamma belief's mean positive too", k, m, deviation[k])
		}
		entries[k] = parameters{m * w, w}
	}
	return entries, nil
}
