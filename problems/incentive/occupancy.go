package incentive

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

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
	for i := range shares {
		shares[i] = make([]float64, r.states)
		r.follow(i, out[0], r.Observations, func(_ int, distribution []float64) {
			floats.AddScaled(shares[i], 1/float64(r.Observations), distribution)
		})
	}
	return shares, nil
}

// Choices returns, for each type, how many times it is expected to take each action in each state between
// the first observation and the last, under the payments x. Each table is state × action.
func (p *Problem) Choices(x []float64) ([]*mat.Dense, error) {
	r, err := p.responseAt(x)
	if err != nil {
		return nil, err
	}
	observed := ops.Slice(ops.Reshape(r.policies, r.types, r.planSteps(), -1), 1, 0, r.chainSteps())
	out, err := evaluate([]*graph.Expr{r.x}, []*graph.Expr{r.chains, observed}, x)
	if err != nil {
		return nil, err
	}
	counts := make([]*mat.Dense, r.types)
	for i := range counts {
		counts[i] = mat.NewDense(r.states, r.actions, nil)
		r.follow(i, out[0], r.Observations-1, func(t int, distribution []float64) {
			policy := out[1][(i*r.chainSteps()+r.chainAfter(t))*r.states*r.actions:]
			for s, chance := range distribution {
				floats.AddScaled(counts[i].RawRowView(s), chance, policy[s*r.actions:][:r.actions])
			}
		})
	}
	return counts, nil
}

// follow visits the distribution of type i's state at each of the first few observations.
func (m *model) follow(i int, chains []float64, observations int, visit func(t int, distribution []float64)) {
	now, next := slices.Clone(m.Followers[i].Initial), make([]float64, m.states)
	for t := range observations {
		visit(t, now)
		clear(next)
		chain := chains[(i*m.chainSteps()+m.chainAfter(t))*len(m.moves):]
		for k, move := range m.moves {
			next[move.Col] += now[move.Row] * chain[k]
		}
		now, next = next, now
	}
}
