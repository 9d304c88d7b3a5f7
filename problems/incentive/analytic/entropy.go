package analytic

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Entropy is J₁ = H(type | y) at a point, with its gradient in the action values.
type Entropy struct {
	Value float64 // in bits

	// PosteriorByType[j][i] is P(i|y) averaged over the sequences of the true type j.
	PosteriorByType [][]float64

	point    *Point
	gradient [][]float64 // DJ₁, for each type
}

// ExactEntropy sums eqs. 2 and 9 over every possible sequence of the given length.
func (p *Point) ExactEntropy(length int) (*Entropy, error) {
	if length < 1 {
		return nil, fmt.Errorf("the length is %d, not positive", length)
	}
	if err := p.model.checkLength(length); err != nil {
		return nil, err
	}
	return p.entropy(length, [][]int{nil}, (*evidence).exactEntropy, (*evidence).exactGradient), nil
}

// SampledEntropy estimates H by eq. 13 and its gradient by eq. 14. The sequences are of one length,
// and drawn from the mixture of all types at this point.
func (p *Point) SampledEntropy(sequences [][]int) (*Entropy, error) {
	if err := p.model.checkSequences(sequences); err != nil {
		return nil, err
	}
	e := p.entropy(len(sequences[0]), sequences, (*evidence).sampledEntropy, (*evidence).sampledGradient)
	e.Value /= float64(len(sequences))
	for _, gradient := range e.gradient {
		floats.Scale(1/float64(len(sequences)), gradient)
	}
	return e, nil
}

func (m *Model) checkSequences(sequences [][]int) error {
	if len(sequences) == 0 || len(sequences[0]) == 0 {
		return errors.New("there are no observations")
	}
	for k, y := range sequences {
		if len(y) != len(sequences[0]) || slices.Min(y) < 0 || slices.Max(y) >= m.symbols {
			return fmt.Errorf("sequence %d is not %d symbols from 0 to %d", k+1, len(sequences[0]), m.symbols-1)
		}
	}
	return m.checkLength(len(sequences[0]))
}

// entropy sums one sequence's value and derivative over sequences, of which nil stands for all.
// The derivative is linear in each type's ∇log P(y|i), so its coefficients are found first, and
// eq. 12 then adds up the gradients with those weights.
func (p *Point) entropy(length int, sequences [][]int, value func(*evidence) (h, weight float64), derivative func(*evidence) float64) *Entropy {
	h, y := &Entropy{point: p}, newEvidence(p.model.priors)
	axis := make([]float64, len(p.responses))
	for range p.responses {
		h.PosteriorByType = append(h.PosteriorByType, make([]float64, len(axis)))
	}
	w := p.newWalk(length, func(weights, logLikelihoods []float64) {
		if clear(weights); !y.bayes(logLikelihoods) {
			return
		}
		term, weight := value(y)
		h.Value += term
		y.addPosterior(h.PosteriorByType, weight)
		for i := range weights {
			clear(axis)
			axis[i] = 1
			y.posteriorDerivative(axis)
			weights[i] = derivative(y)
		}
	})
	for _, sequence := range sequences {
		w.visit(0, sequence)
	}
	for i, product := range w.products {
		h.gradient = append(h.gradient, product.toActionValues(product.gradient))
		floats.Scale(1/floats.Sum(h.PosteriorByType[i]), h.PosteriorByType[i])
	}
	return h
}

// evidence is what one sequence y says about the type. Its likelihoods are in a unit that keeps them
// in range, and its derivatives are along one direction.
type evidence struct {
	priors []float64
	unit   float64

	likelihood        []float64 // P(y|i)
	mixture, dMixture float64   // P(y)

	posterior, dPosterior []float64 // P(i|y)
	log2Posterior         []float64 // 0 where P(i|y) is 0, as in the limit of every term that has it
}

func newEvidence(priors []float64) *evidence {
	vector := func() []float64 { return make([]float64, len(priors)) }
	return &evidence{priors: priors, likelihood: vector(), posterior: vector(), dPosterior: vector(), log2Posterior: vector()}
}

// bayes finds P(i|y) = P(i)·P(y|i)/P(y), and reports whether y is possible.
func (y *evidence) bayes(logLikelihoods []float64) bool {
	logUnit := math.Inf(-1)
	for i, prior := range y.priors {
		if prior > 0 {
			logUnit = max(logUnit, logLikelihoods[i])
		}
	}
	if math.IsInf(logUnit, -1) {
		return false
	}
	for i, l := range logLikelihoods {
		y.likelihood[i] = math.Exp(min(l-logUnit, 300)) // only a type of prior 0 can exceed the unit
	}
	y.unit, y.mixture = math.Exp(logUnit), floats.Dot(y.priors, y.likelihood)
	for i, prior := range y.priors {
		y.posterior[i], y.log2Posterior[i] = prior*y.likelihood[i]/y.mixture, 0
		if y.posterior[i] > 0 {
			y.log2Posterior[i] = math.Log(y.posterior[i]) / math.Ln2
		}
	}
	return true
}

// posteriorDerivative is eq. 10, ∇P(i|y) = P(i)·[∇P(y|i)/P(y) − P(y|i)·∇P(y)/P(y)²], given ∇log P(y|i).
func (y *evidence) posteriorDerivative(dLogLikelihoods []float64) {
	y.dMixture = 0
	for i, prior := range y.priors {
		y.dMixture += prior * y.likelihood[i] * dLogLikelihoods[i]
	}
	for i, prior := range y.priors {
		y.dPosterior[i] = prior * y.likelihood[i] / y.mixture * (dLogLikelihoods[i] - y.dMixture/y.mixture)
	}
}

// exactEntropy is the summand of eq. 2, −P(y)·Σᵢ P(i|y)·log₂ P(i|y), and the weight P(y) of the sequence.
func (y *evidence) exactEntropy() (h, weight float64) {
	weight = y.unit * y.mixture
	return -weight * floats.Dot(y.posterior, y.log2Posterior), weight
}

// exactGradient is the summand of eq. 9:
//
//	−Σᵢ [P(y)·∇P(i|y)·log₂ P(i|y) + P(i|y)·∇P(y)·log₂ P(i|y) + P(y)·∇P(i|y)/ln 2]
func (y *evidence) exactGradient() (sum float64) {
	for i, log2 := range y.log2Posterior {
		sum += y.mixture*y.dPosterior[i]*log2 + y.posterior[i]*y.dMixture*log2 + y.mixture*y.dPosterior[i]/math.Ln2
	}
	return -y.unit * sum
}

// sampledEntropy is the summand of eq. 13, −Σᵢ P(i|y)·log₂ P(i|y), and the weight 1 of a draw.
func (y *evidence) sampledEntropy() (h, weight float64) {
	return -floats.Dot(y.posterior, y.log2Posterior), 1
}

// sampledGradient is the summand of eq. 14, over all types and with the base of each logarithm:
//
//	−Σᵢ [log₂ P(i|y)·∇P(i|y) + P(i|y)·log₂ P(i|y)·∇ln P(y) + ∇P(i|y)/ln 2]
func (y *evidence) sampledGradient() (sum float64) {
	for i, log2 := range y.log2Posterior {
		sum += log2*y.dPosterior[i] + y.posterior[i]*log2*y.dMixture/y.mixture + y.dPosterior[i]/math.Ln2
	}
	return -sum
}

// addPosterior adds the summand of eq. 17, corrected: for the true type j, P(i|y) is weighted by
// P(y|j). The paper weights it by P(y), which gives back the prior.
func (y *evidence) addPosterior(byType [][]float64, weight float64) {
	for j, row := range byType {
		floats.AddScaled(row, weight*y.likelihood[j]/y.mixture, y.posterior)
	}
}
