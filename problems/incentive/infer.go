package incentive

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/ops"
)

// An ImpossibleError reports a sequence that no type of positive prior can produce.
type ImpossibleError struct {
	Sequence int // counted from 0
}

func (e *ImpossibleError) Error() string {
	return fmt.Sprintf("no type can produce sequence %d", e.Sequence+1)
}

// Infer returns P(type | y) under the payments x for each sequence y. The sequences may have any
// lengths, and an empty one gives the prior.
func (p *Problem) Infer(x []float64, sequences [][]int) ([][]float64, error) {
	r, err := p.responseAt(x)
	if err != nil || len(sequences) == 0 {
		return nil, err
	}
	length := 1
	for _, y := range sequences {
		length = max(length, len(y))
	}
	if err := limit.CheckMemory("padding the sequences to one length", 24*float64(length)*float64(len(sequences))); err != nil {
		return nil, err
	}
	padded := slices.Repeat([]float64{-1}, length*len(sequences))
	for k, y := range sequences {
		for t, symbol := range y {
			if symbol < 0 || symbol >= r.symbols {
				return nil, fmt.Errorf("sequence %d has the symbol %d, but symbols run from 0 to %d", k+1, symbol, r.symbols-1)
			}
			padded[k*length+t] = float64(symbol)
		}
	}
	logJoint := ops.Add(r.logLikelihoods(r.chains, graph.Const(padded, len(sequences), length)), ops.Log(r.priorColumn()))
	out, err := evaluate([]*graph.Expr{r.x}, []*graph.Expr{ops.Transpose(ops.Softmax(logJoint, 0))}, x)
	if err != nil {
		return nil, err
	}
	posteriors := slices.Collect(slices.Chunk(out[0], r.types))
	if k := slices.IndexFunc(posteriors, func(p []float64) bool { return floats.Sum(p) == 0 }); k >= 0 {
		return nil, &ImpossibleError{k}
	}
	return posteriors, nil
}

// Occupancy returns, for each type, the share of the observations that it spends in each state under
// the payments x.
func (p *Problem) Occupancy(x []float64) ([][]float64, error) {
	r, err := p.responseAt(x)
	if err != nil {
		return nil, err
	}
	out, err := evaluate([]*graph.Expr{r.x}, []*graph.Expr{r.chains}, x)
	if err != nil {
		return nil, err
	}
	shares := make([][]float64, r.types)
	for i, f := range r.Followers {
		shares[i] = make([]float64, r.states)
		now, next := slices.Clone(f.Initial), make([]float64, r.states)
		for range r.Observations {
			floats.AddScaled(shares[i], 1/float64(r.Observations), now)
			clear(next)
			for k, move := range r.moves {
				next[move.Col] += now[move.Row] * out[0][i*len(r.moves)+k]
			}
			now, next = next, now
		}
	}
	return shares, nil
}

// responseAt returns the followers' response, having checked x. Nothing is sampled from it.
func (p *Problem) responseAt(x []float64) (*response, error) {
	unsampled := *p
	unsampled.Samples = 0
	m, err := newModel(&unsampled)
	if err != nil {
		return nil, err
	}
	if err := m.checkPoint(x); err != nil {
		return nil, err
	}
	return m.respond(Autodiff)
}
