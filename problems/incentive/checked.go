package incentive

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/incentive/analytic"
	"github.com/gradus-go/gradus/problems/incentive/internal/check"
	"github.com/gradus-go/gradus/problems/incentive/internal/stock"
	"github.com/gradus-go/gradus/problems/route"
)

// This file shows a model and its graph to package check, whose interfaces describe the methods.

// checkedModel implements check.Problem.
type checkedModel struct{ m *model }

func (c checkedModel) Describe() check.Description {
	m, durations := c.m, make([]float64, c.m.types)
	for i, f := range m.Followers {
		durations[i] = m.duration(f)
	}
	return check.Description{
		Followers: m.Followers, Priors: m.priors, Payments: m.paidPairs(),
		Types: m.types, States: m.states, Actions: m.actions, Moves: len(m.moves),
		Durations: durations, Horizon: m.Horizon, Observations: m.Observations, Samples: m.Samples,
	}
}

// with returns a copy with a change that leaves the model's structure as it is.
func (c checkedModel) with(change func(*Problem)) checkedModel {
	changed := *c.m
	change(&changed.Problem)
	return checkedModel{&changed}
}

func (c checkedModel) WithSamples(samples int) check.Problem {
	return c.with(func(p *Problem) { p.Samples = samples })
}

func (c checkedModel) EntropyAlone() check.Problem {
	return c.with(func(p *Problem) { p.Objective, p.Cost = Entropy, Cost{} })
}

func (c checkedModel) CountSequences() (int, error)        { return c.m.countSequences() }
func (c checkedModel) Key(seed uint64) []float64           { return newKey(seed).next() }
func (c checkedModel) AsSequences(drawn []float64) [][]int { return c.m.asSequences(drawn) }
func (c checkedModel) Has(by route.Route) bool             { return slices.Contains(c.m.AllRoutes(), Route(by)) }
func (c checkedModel) Formulas() (*analytic.Model, error)  { return c.m.formulas() }
func (c checkedModel) Stock() (*stock.Model, error)        { return c.m.stock() }

func (c checkedModel) Func(by route.Route) (func(grad, x, key []float64) (float64, error), error) {
	return c.m.keyed(Route(by))
}

func (c checkedModel) Graph(by route.Route) (check.Graph, error) {
	r, err := c.m.respond(Route(by))
	return checkedGraph{r}, err
}

func (c checkedModel) EntropyAt(point *analytic.Point, key []float64) (*analytic.Entropy, error) {
	return c.m.entropyAt(point, key)
}

func (c checkedModel) LossAt(point *stock.Point, key []float64) stock.Quantity {
	return c.m.stockLoss(point, key)
}

func (c checkedModel) PosteriorByType(x []float64, seed uint64) ([][]float64, error) {
	e, err := c.m.Evaluate(x, Autodiff, seed)
	if err != nil {
		return nil, err
	}
	return e.PosteriorByType, nil
}

// checkedGraph implements check.Graph.
type checkedGraph struct{ r *response }

func (c checkedGraph) For(p check.Problem) check.Graph {
	shared := *c.r
	shared.model = p.(checkedModel).m
	return checkedGraph{&shared}
}

func (c checkedGraph) Payments() *graph.Expr                        { return c.r.x }
func (c checkedGraph) ActionValues() *graph.Expr                    { return c.r.actionValue }
func (c checkedGraph) Policies() *graph.Expr                        { return c.r.policies }
func (c checkedGraph) PriorColumn() *graph.Expr                     { return c.r.priorColumn() }
func (c checkedGraph) AllLikelihoods() *graph.Expr                  { return c.r.allLikelihoods(c.r.chains) }
func (c checkedGraph) Weights(key *graph.Expr) (*graph.Expr, error) { return c.r.weights(key) }
func (c checkedGraph) Loss(weights *graph.Expr) *graph.Expr         { return c.r.loss(weights) }
func (c checkedGraph) Cost() *graph.Expr                            { return c.r.cost() }
func (c checkedGraph) Bits(weight, p *graph.Expr) *graph.Expr       { return bits(weight, p) }

func (c checkedGraph) Draw(key *graph.Expr) *graph.Expr {
	return graph.Apply(drawOp{c.r.model}, c.r.chains, key)
}

func (c checkedGraph) LogLikelihoods(sequences *graph.Expr) *graph.Expr {
	return c.r.logLikelihoods(c.r.chains, sequences)
}

func (c checkedGraph) LogMixture(logLikelihoods *graph.Expr) *graph.Expr {
	return c.r.logMixture(logLikelihoods)
}

func (c checkedGraph) FrozenWeights(sequences, logDrawn []float64) *graph.Expr {
	return c.r.frozenWeights(sample{sequences, logDrawn})
}

func (c checkedGraph) Terms(weights *graph.Expr) map[string]*graph.Expr {
	r, name := c.r, "objective"
	if measure, ok := r.Objective.(Measure); ok && measure == Entropy {
		name = "entropy"
	}
	terms := map[string]*graph.Expr{name: r.loss(weights)}
	for name, cost := range map[string]Cost{
		"L1 cost": {L1: r.Cost.L1}, "L2 cost": {L2: r.Cost.L2}, "expected cost": {Expected: r.Cost.Expected},
	} {
		if cost != (Cost{}) {
			terms[name] = c.For(checkedModel{r.model}.with(func(p *Problem) { p.Cost = cost })).Cost()
		}
	}
	if len(terms) > 2 { // several costs are as easily forgotten together
		terms["cost"] = r.cost()
	}
	return terms
}
