package incentive

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/incentive/analytic"
)

// byFormulas is the route Analytic.
func (m *model) byFormulas() (keyed, error) {
	formulas, err := m.formulas()
	if err != nil {
		return nil, err
	}
	if m.Samples == 0 {
		if _, err := m.countSequences(); err != nil {
			return nil, err
		}
	}
	return func(grad, x, key []float64) (float64, error) {
		point, err := formulas.At(x)
		if err != nil {
			return 0, err
		}
		entropy, err := m.entropyAt(point, key)
		if err != nil {
			return 0, err
		}
		value, err := entropy.Total(grad)
		if err != nil {
			return 0, err
		}
		return value, finite(value + floats.Sum(grad))
	}, nil
}

// formulas returns the problem as package analytic has it, if its dense matrices fit in memory.
func (m *model) formulas() (*analytic.Model, error) {
	types, states, length := float64(m.types), float64(m.states), float64(m.Observations)
	matrices, products, draws := (types+1)*states*states, types*length*(2*states+40), 2*float64(m.Samples)*length
	what := "the analytic route, whose matrices are dense,"
	if m.Horizon > 0 { // it solves no linear system, but keeps several tables and a chain for each step
		what = "the analytic route, over so long a horizon,"
		matrices = types * float64(m.Horizon) * float64(10*m.states*m.actions+2*len(m.moves))
	}
	if err := limit.CheckMemory(what, 8*(matrices+products+draws)); err != nil {
		return nil, err
	}
	p := analytic.Problem{Followers: m.Followers, Horizon: m.Horizon, L1: m.Cost.L1, L2: m.Cost.L2}
	for _, pairs := range m.paidPairs() {
		p.Payments, p.SharedWith = append(p.Payments, pairs[0]), append(p.SharedWith, pairs[1:])
	}
	return analytic.New(p)
}

// countSequences returns the number of terms in the exact sum, or an error if they are too many.
func (m *model) countSequences() (int, error) {
	language, err := m.language()
	if err != nil {
		return 0, explainExact(err)
	}
	return language.Len(), nil
}

// entropyAt sums the formulas over all sequences, or over those that the key draws from their own policies.
func (m *model) entropyAt(point *analytic.Point, key []float64) (*analytic.Entropy, error) {
	if m.Samples == 0 {
		return point.ExactEntropy(m.Observations)
	}
	return point.SampledEntropy(m.drawFrom(point.TransitionAt, key))
}

// drawFrom returns the sequences that a key draws when type i moves with the given probabilities.
func (m *model) drawFrom(transition func(step, i, state, next int) float64, key []float64) [][]int {
	chains := make([]float64, 0, m.types*m.chainSteps()*len(m.moves))
	for i := range m.types {
		for step := range m.chainSteps() {
			for _, move := range m.moves {
				chains = append(chains, transition(step, i, move.Row, move.Col))
			}
		}
	}
	drawn := make([]float64, m.Samples*m.Observations)
	m.newSampler().draw(drawn, chains, key)
	return m.asSequences(drawn)
}

// asSequences splits symbols given as [sample][observation].
func (m *model) asSequences(drawn []float64) [][]int {
	symbols := make([]int, len(drawn))
	for k, symbol := range drawn {
		symbols[k] = int(symbol)
	}
	return slices.Collect(slices.Chunk(symbols, m.Observations))
}
