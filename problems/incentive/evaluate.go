package incentive

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/graph"
)

// Evaluation describes the problem at one choice of payments.
type Evaluation struct {
	Value    float64 // J
	Gradient []float64
	Cost     float64 // the part of J that is not the Objective

	Entropy       float64 // H(type | y) in bits, whatever the Objective
	EntropyStderr float64 // with two samples or more
	Sequences     int     // how many the exact sum ran over; zero with samples
	Samples       int     // how many sequences were drawn; zero for the exact sum
	ValueStderr   float64 // only in a Design, with samples

	// EntropyByType[i] and PosteriorByType[i] average the leader's entropy and posterior over the
	// sequences of the true type i. The latter is eq. 17, which as printed equals the prior.
	EntropyByType   []float64
	PosteriorByType [][]float64
}

// Evaluate describes the problem at x. The value and the gradient come from the route, and the rest
// from Autodiff on the same sequences.
func (p *Problem) Evaluate(x []float64, route Route, seed uint64) (*Evaluation, error) {
	m, err := newModel(p)
	if err != nil {
		return nil, err
	}
	f, err := m.objective(route, seed)
	if err != nil {
		return nil, err
	}
	e := &Evaluation{Gradient: make([]float64, len(x))}
	if e.Value, err = f(e.Gradient, x); err != nil {
		return nil, err
	}
	r, err := m.respond(Autodiff)
	if err != nil {
		return nil, err
	}
	key := graph.Var("key", len(key{}))
	weights, err := r.weights(key)
	if err != nil {
		return nil, err
	}
	out, err := evaluate([]*graph.Expr{r.x, key}, []*graph.Expr{weights, r.cost()}, x, newKey(seed).next())
	if err != nil {
		return nil, err
	}
	e.Cost = out[1][0]
	m.summarize(e, out[0])
	return e, nil
}

// summarize fills in the entropies and posteriors from the weights, given as [type][sequence].
func (m *model) summarize(e *Evaluation, weights []float64) {
	count := len(weights) / m.types
	row := func(table []float64, i int) []float64 { return table[i*count:][:count] }
	mixture, entropies, posteriors := make([]float64, count), make([]float64, count), make([]float64, len(weights))
	for i, prior := range m.priors {
		floats.AddScaled(mixture, prior, row(weights, i))
	}
	for i, prior := range m.priors {
		for k, w := range row(weights, i) {
			if prior*w > 0 {
				p := prior * w / mixture[k]
				posteriors[i*count+k] = p
				entropies[k] -= p * math.Log2(p)
			}
		}
	}
	e.Entropy = floats.Dot(mixture, entropies)
	if m.Samples == 0 {
		e.Sequences = count
	} else if e.Samples = count; count > 1 {
		e.EntropyStderr = stat.StdErr(stat.StdDev(entropies, nil), float64(count))
	}
	for i := range m.types {
		// Sampled weights sum to 1 only on average, and to 0 if the type could have made none of the sample.
		mean := func(values []float64) float64 { return stat.Mean(values, row(weights, i)) }
		posterior := make([]float64, m.types)
		for j := range posterior {
			posterior[j] = mean(row(posteriors, j))
		}
		e.EntropyByType, e.PosteriorByType = append(e.EntropyByType, mean(entropies)), append(e.PosteriorByType, posterior)
	}
}
