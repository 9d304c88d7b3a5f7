package analytic

import (
	"fmt"

	"gonum.org/v1/gonum/floats"
)

// Stages holds the quantities between the payments and the entropy, or their derivatives.
type Stages struct {
	ActionValues, Policies     []float64 // [type][state][action], or with a horizon [type][step][state][action]
	LogLikelihoods, Posteriors []float64 // [type][sequence]
}

// Values returns V* of eq. 4, as [type][state], or with a horizon as [type][step][state].
func (p *Point) Values() []float64 {
	var values []float64
	for _, r := range p.responses {
		values = append(values, r.v...)
	}
	return values
}

// Along returns the stages for some sequences of one length, and their derivatives as the payments
// move along each of the directions. A log-likelihood of −Inf has the derivative 0.
func (p *Point) Along(sequences [][]int, directions ...[]float64) (values Stages, derivatives []Stages, err error) {
	if err := p.model.checkSequences(sequences); err != nil {
		return Stages{}, nil, err
	}
	values = p.newStages(len(sequences))
	for _, r := range p.responses {
		values.ActionValues, values.Policies = append(values.ActionValues, r.q...), append(values.Policies, r.policy...)
	}
	dChains := make([][][]float64, len(directions)) // [direction][type]
	for n, v := range directions {
		dR, err := p.model.spread(v)
		if err != nil {
			return Stages{}, nil, err
		}
		d := p.newStages(len(sequences))
		for _, r := range p.responses {
			dQ := r.actionValueDerivative(dR)
			dPolicy := r.policyDerivative(dQ)
			d.ActionValues, d.Policies = append(d.ActionValues, dQ...), append(d.Policies, dPolicy...)
			dChains[n] = append(dChains[n], r.markovChain(dPolicy))
		}
		derivatives = append(derivatives, d)
	}
	return values, derivatives, p.score(values, derivatives, dChains, sequences)
}

func (p *Point) newStages(sequences int) Stages {
	size := len(p.responses) * sequences
	return Stages{LogLikelihoods: make([]float64, size), Posteriors: make([]float64, size)}
}

// score fills in the stages that depend on the sequences.
func (p *Point) score(values Stages, derivatives []Stages, dChains [][][]float64, sequences [][]int) error {
	y, possible := newEvidence(p.model.priors), false
	w := p.newWalk(len(sequences[0]), func(weights, logLikelihoods []float64) {
		possible = y.bayes(logLikelihoods)
		for i := range weights {
			weights[i] = 1
		}
	})
	store := func(s Stages, k int, logLikelihoods, posterior []float64) {
		for i := range posterior {
			s.LogLikelihoods[i*len(sequences)+k], s.Posteriors[i*len(sequences)+k] = logLikelihoods[i], posterior[i]
		}
	}
	dLogLikelihoods := make([]float64, len(p.responses))
	for k, sequence := range sequences {
		possible = false
		for _, product := range w.products {
			clear(product.gradient)
		}
		if w.visit(0, sequence); !possible {
			return fmt.Errorf("no type can produce sequence %d", k+1)
		}
		store(values, k, w.logLikelihoods, y.posterior)
		for n, d := range derivatives {
			for i, product := range w.products {
				dLogLikelihoods[i] = floats.Dot(product.gradient, dChains[n][i][:len(product.gradient)])
			}
			y.posteriorDerivative(dLogLikelihoods)
			store(d, k, dLogLikelihoods, y.dPosterior)
		}
	}
	return nil
}
