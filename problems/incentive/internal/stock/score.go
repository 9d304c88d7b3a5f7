package stock

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	builtin "github.com/gradus-go/gradus/internal/stock"
)

const (
	// underflow is more than a belief can lose in one step by leaving the range of float64.
	underflow = 1e-300

	// faint is the cube root of underflow. A step multiplies a belief, an emission and a transition,
	// so nothing is lost unless one of them is below it.
	faint = 1e-100

	// maxLost is the share of a sequence's probability that may go to underflow unremarked.
	maxLost = 1e-12
)

// score returns the column of log P(y|i) for each type i, and log P(y) as a constant.
func (p *Point) score(sequences [][]int) (logLikelihoods []*builtin.Value, logMixture []float64, err error) {
	m := p.model
	if err := m.checkSequences(sequences); err != nil {
		return nil, nil, err
	}
	var ceilings []*builtin.Value
	for i := range m.followers {
		l, mayUnderflow := p.logLikelihood(i, sequences, false)
		ceiling := l
		if mayUnderflow {
			ceiling, _ = p.logLikelihood(i, sequences, true)
		}
		if err := errors.Join(l.Err, ceiling.Err); err != nil {
			return nil, nil, err
		}
		logLikelihoods, ceilings = append(logLikelihoods, l), append(ceilings, ceiling)
	}
	logMixture = m.logMixture(logLikelihoods)
	for k, ceiling := range m.logMixture(ceilings) {
		switch {
		case math.IsInf(ceiling, -1):
			return nil, nil, fmt.Errorf("no type can produce sequence %d", k+1)
		case !(ceiling-logMixture[k] <= maxLost*max(1, -ceiling)): // a large logarithm has more rounding
			return nil, nil, fmt.Errorf("sequence %d depends on a belief below %g, which the route gorgonia cannot hold: use the route autodiff", k+1, underflow)
		}
	}
	return logLikelihoods, logMixture, nil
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
	return m.checkProducts(len(sequences), len(sequences[0]))
}

// logMixture returns log Σᵢ P(i)·P(y|i) for each sequence y.
func (m *Model) logMixture(logLikelihoods []*builtin.Value) []float64 {
	mixture, terms := make([]float64, logLikelihoods[0].Rows), make([]float64, len(m.priors))
	for k := range mixture {
		for i, prior := range m.priors {
			terms[i] = math.Log(prior) + logLikelihoods[i].Data[k]
		}
		mixture[k] = floats.LogSumExp(terms)
	}
	return mixture
}

// logLikelihood is eq. 11 for type i, by the scaled forward algorithm. Each step divides a sequence's
// beliefs by a scale that the logarithm puts back. Any scale would do, so it is a constant.
//
// One belief can still underflow beside the others, and matter later. The second result tells whether
// any came near that. With roundUp, every possible state gains what underflow could have taken from it,
// which makes the result an upper bound, with no derivative.
func (p *Point) logLikelihood(i int, sequences [][]int, roundUp bool) (_ *builtin.Value, mayUnderflow bool) {
	m, f := p.model, p.model.followers[i]
	mayUnderflow = hasFaint(f.Emissions.RawMatrix().Data)
	for _, chain := range p.chains[i] {
		for move, possible := range f.moves.Data {
			mayUnderflow = mayUnderflow || possible > 0 && chain.Data[move] < faint
		}
	}
	beliefs, logScales := f.start(len(sequences)), make([]float64, len(sequences))
	for t := range sequences[0] {
		mayUnderflow = mayUnderflow || hasFaint(beliefs.Data)
		emissions := f.emissionRows(sequences, t)
		scaleEmissions(emissions, beliefs, logScales)
		if beliefs = m.forward.Call(beliefs, emissions, p.chainAfter(i, t)); roundUp {
			beliefs = m.roundUp(beliefs, emissions, f.moves)
		}
		if beliefs.Err != nil {
			return beliefs, false
		}
	}
	for k := range logScales {
		if slices.Max(row(beliefs, k)) == 0 {
			logScales[k] = math.Inf(-1)
		}
	}
	return m.logSum.Call(beliefs, builtin.Column(logScales)), mayUnderflow
}

// scaleEmissions divides each row of emissions by the probability of its symbol, whose logarithm it adds
// to logScales. It also clears the emissions of states of belief 0. That changes no value, and keeps
// their cotangents, which nothing else bounds, from overflowing.
func scaleEmissions(emissions, beliefs *builtin.Value, logScales []float64) {
	for k := range logScales {
		emission, belief := row(emissions, k), row(beliefs, k)
		scale := max(floats.Dot(emission, belief), underflow)
		logScales[k] += math.Log(scale)
		for s := range emission {
			if emission[s] /= scale; belief[s] == 0 {
				emission[s] = 0
			}
		}
	}
}

// roundUp raises the beliefs after a step, in each state that a state with an emission can move to.
func (m *Model) roundUp(beliefs, emissions, moves *builtin.Value) *builtin.Value {
	reached := m.product.Call(emissions, moves)
	if err := errors.Join(beliefs.Err, reached.Err); err != nil {
		return &builtin.Value{Err: err}
	}
	return builtin.Tabulate(beliefs.Rows, beliefs.Cols, func(k, s int) float64 {
		if reached.At(k, s) > 0 {
			return beliefs.At(k, s) + underflow
		}
		return 0
	})
}

func hasFaint(probabilities []float64) bool {
	return slices.ContainsFunc(probabilities, func(p float64) bool { return p > 0 && p < faint })
}

func row(v *builtin.Value, r int) []float64 { return v.Data[r*v.Cols:][:v.Cols] }

// start returns count rows, each the distribution of the first state.
func (f follower) start(count int) *builtin.Value {
	return builtin.Matrix(slices.Repeat(f.Initial, count), count, len(f.Initial))
}

// emissionRows returns, as sequences × states, the chance that each state shows a sequence's symbol t.
func (f follower) emissionRows(sequences [][]int, t int) *builtin.Value {
	return builtin.Tabulate(len(sequences), len(f.Initial), func(k, s int) float64 { return f.Emissions.At(s, sequences[k][t]) })
}
