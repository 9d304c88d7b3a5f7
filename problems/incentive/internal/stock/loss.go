package stock

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"

	builtin "github.com/gradus-go/gradus/internal/stock"
)

// A Measure is a built-in objective. The values are those of incentive.Measure.
type Measure int

// The measures.
const (
	Entropy    Measure = iota // H(type | y) in bits
	BayesError                // how often the most probable type is the wrong one
	Opacity                   // H(type) − H(type | y) in bits
)

// Loss returns a measure, as one number. With nil sequences it sums over all that are possible, which
// needs a problem with no samples.
//
// Otherwise the K sequences are draws from the mixture P₀ of the types at this point. Sequence y then
// counts with P(type, y)/(K·P₀(y)), in which P₀ is held constant. For the entropy, that gives eq. 13 as
// the value and eq. 14 as the gradient.
func (p *Point) Loss(measure Measure, sequences [][]int) Quantity {
	m := p.model
	switch {
	case measure == Opacity:
		entropy := p.Loss(Entropy, sequences).parts[0]
		return p.quantity(m.addProduct.Call(scalar(stat.Entropy(m.priors)/math.Ln2), scalar(-1), entropy))
	case measure != Entropy && measure != BayesError:
		return p.failure(fmt.Errorf("there is no measure %d", int(measure)))
	case sequences == nil:
		return p.quantity(p.exactSum(m.exactLoss[measure]))
	}
	joint, err := p.joint(sequences, float64(len(sequences)))
	if err != nil {
		return p.failure(err)
	}
	return p.quantity(m.sampledLoss[measure].Call(joint...))
}

// Likelihoods returns P(y|type)/exp(logUnit) as [type][sequence], with a unit for each sequence.
func (p *Point) Likelihoods(sequences [][]int, logUnits []float64) Quantity {
	if len(logUnits) != len(sequences) {
		return p.failure(fmt.Errorf("%d units for %d sequences", len(logUnits), len(sequences)))
	}
	logLikelihoods, _, err := p.score(sequences)
	if err != nil {
		return p.failure(err)
	}
	offset := builtin.Tabulate(len(sequences), 1, func(k, _ int) float64 { return -logUnits[k] })
	var parts []*builtin.Value
	for _, l := range logLikelihoods {
		parts = append(parts, p.model.expSum.Call(l, offset))
	}
	return p.quantity(parts...)
}

// Posteriors returns P(type|y), as [type][sequence].
func (p *Point) Posteriors(sequences [][]int) Quantity {
	joint, err := p.joint(sequences, 1)
	if err != nil {
		return p.failure(err)
	}
	var parts []*builtin.Value
	for _, own := range joint {
		parts = append(parts, p.model.share.Call(append([]*builtin.Value{own}, joint...)...))
	}
	return p.quantity(parts...)
}

// joint returns, for each type, the column of P(type, y)/(count·P₀(y)). The ratio is formed in logarithms.
func (p *Point) joint(sequences [][]int, count float64) ([]*builtin.Value, error) {
	logLikelihoods, logMixture, err := p.score(sequences)
	if err != nil {
		return nil, err
	}
	joint := make([]*builtin.Value, len(logLikelihoods))
	for i, l := range logLikelihoods {
		logWeight := math.Log(p.model.priors[i] / count)
		joint[i] = p.model.expSum.Call(l, builtin.Tabulate(len(sequences), 1, func(k, _ int) float64 { return logWeight - logMixture[k] }))
	}
	return joint, nil
}
