package incentive

import (
	"cmp"
	"context"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/incentive/analytic"
	"github.com/gradus-go/gradus/problems/incentive/internal/check"
	"github.com/gradus-go/gradus/problems/incentive/internal/stock"
	"github.com/gradus-go/gradus/problems/route"
)

// misled is a problem in which one route, Analytic or Gorgonia, is given another problem.
type misled struct {
	check.Problem
	faulty check.Problem
	victim Route
}

func (m misled) seenBy(r Route) check.Problem {
	if r == m.victim {
		return m.faulty
	}
	return m.Problem
}

func (m misled) WithSamples(samples int) check.Problem {
	return misled{m.Problem.WithSamples(samples), m.faulty.WithSamples(samples), m.victim}
}

func (m misled) Formulas() (*analytic.Model, error) { return m.seenBy(Analytic).Formulas() }
func (m misled) Stock() (*stock.Model, error)       { return m.seenBy(Gorgonia).Stock() }

func (m misled) EntropyAt(point *analytic.Point, key []float64) (*analytic.Entropy, error) {
	return m.seenBy(Analytic).EntropyAt(point, key)
}

func (m misled) Graph(r route.Route) (check.Graph, error) {
	g, err := m.Problem.Graph(r)
	return misledGraph{g}, err
}

type misledGraph struct{ check.Graph }

func (g misledGraph) For(p check.Problem) check.Graph {
	if m, ok := p.(misled); ok {
		p = m.Problem
	}
	return misledGraph{g.Graph.For(p)}
}

// CheckAgainst is Check with one route given another problem.
func (p *Problem) CheckAgainst(faulty *Problem, victim Route) ([]Stage, error) {
	right, errRight := newModel(p)
	wrong, errWrong := newModel(faulty)
	if err := cmp.Or(errRight, errWrong); err != nil {
		return nil, err
	}
	results, err := check.Run(context.Background(), misled{checkedModel{right}, checkedModel{wrong}, victim}, p.Start(), &gradcheck.Request{Seed: 1}, victim == Gorgonia)
	if err != nil {
		return nil, err
	}
	return asStages(results.Stages), nil
}

// CheckScaled scales the derivatives of the route Analytic at one stage.
func (p *Problem) CheckScaled(stage int, factor float64) ([]Stage, error) {
	m, err := newModel(p)
	if err != nil {
		return nil, err
	}
	stages, err := check.Mutate(context.Background(), checkedModel{m}, p.Start(), stage, factor)
	return asStages(stages), err
}

// JudgeClaim gives the first stage of a check with a claim, and stops the others.
func (p *Problem) JudgeClaim(claimed []float64) (*gradcheck.Report, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	results, err := p.CheckAll(ctx, p.Start(), &gradcheck.Request{Claimed: claimed, Progress: func(stage string, _ int) {
		if stage != "claimed" {
			stop()
		}
	}})
	if results == nil {
		return nil, err
	}
	return results.Stages[0].Report, nil
}
