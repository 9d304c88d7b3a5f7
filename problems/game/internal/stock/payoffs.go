package stock

import (
	"fmt"

	builtin "github.com/gradus-go/gradus/internal/stock"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A payoff writes a formula of package model as a graph.
type payoff interface {
	// payoffs returns the column of the fₙ.
	payoffs(v views, arcs links) builtin.Node
}

// terms are those of a payoff fₙ = uₙ(xₙ; θ) + Σₘ ψₙ(‖xₙ − xₘ‖²).
type terms interface {
	// own returns uₙ for each agent.
	own(x, theta builtin.Node) builtin.Node
	// pair returns ψₙ for each link, given its squared length.
	pair(squared builtin.Node, l links) builtin.Node
}

// separable is the payoff that its terms add up to.
type separable struct{ terms }

func (p separable) payoffs(v views, arcs links) builtin.Node {
	return p.own(v.own, v.theta).Add(arcs.sum(p.pair(squaredDistance(arcs.ofOwner(v.own), v.neighbours), arcs)))
}

// newPayoff checks p, with k entries of θ, and the size of its game.
func newPayoff(s *model.Stage, p model.Parameters, k int) (f payoff, err error) {
	points := k
	switch p := p.(type) {
	case model.Coverage:
		f = separable{coverage{p, s}}
	case model.Engagement:
		f, points = engagement{p, s}, max(k, len(p.Cluster))
	case model.Quadratic:
		f = separable{quadratic{p, s}}
	default:
		return nil, fmt.Errorf("the payoff %T is not written in gorgonia's ops: use the route autodiff", p)
	}
	if err := p.Validate(s, k); err != nil {
		return nil, err
	}
	return f, checkSize(s, points)
}

type coverage struct {
	model.Coverage
	stage *model.Stage
}

// own returns Σₖ θₖsₙₖ − α‖xₙ − hₙ‖², with sₙₖ = logistic(β₀ − β₁(‖xₙ − Zₖ‖² + 2σᵣ²) + β₂θₖ/N_R).
func (c coverage) own(x, theta builtin.Node) builtin.Node {
	distances := squaredDistances(x, c.Centres).Shift(2 * c.Spread * c.Spread)
	score := theta.Scale(c.Score[2] / c.Total).Shift(c.Score[0]).Sub(distances.Scale(c.Score[1]))
	return theta.Mul(logistic(score)).RowSums().Sub(squaredFromHome(x, c.stage).Scale(c.Tradeoff))
}

// pair returns −α·exp(−‖xₙ − xₘ‖²/2ρ²).
func (c coverage) pair(squared builtin.Node, _ links) builtin.Node {
	return squared.Scale(-0.5 / (c.stage.Radius * c.stage.Radius)).Exp().Scale(-c.Tradeoff)
}

type quadratic struct {
	model.Quadratic
	stage *model.Stage
}

// own returns wₙθ·xₙ − aₙ‖xₙ − hₙ‖².
func (q quadratic) own(x, theta builtin.Node) builtin.Node {
	gain, anchor := x.Const(builtin.Column(q.Gain)), x.Const(builtin.Column(q.Anchor))
	return theta.Mul(x).RowSums().Mul(gain).Sub(squaredFromHome(x, q.stage).Mul(anchor))
}

// pair returns −bₙ‖xₙ − xₘ‖².
func (q quadratic) pair(squared builtin.Node, l links) builtin.Node {
	coupling := squared.Const(builtin.Column(q.Coupling))
	if len(q.Coupling) > 1 {
		coupling = l.ofOwner(coupling)
	}
	return squared.Mul(coupling).Scale(-1)
}

type engagement struct {
	model.Engagement
	stage *model.Stage
}

// payoffs returns Σᵣ [1 − Πₘ(1 − logistic(zₘᵣ)) − α‖xₙ − xᵣ‖²] over the targets r that agent n observes.
// The product is over n and its neighbours, and is taken in logarithms: log(1 − logistic(z)) = −softplus(z).
func (e engagement) payoffs(v views, arcs links) builtin.Node {
	targets, dim := len(e.Cluster), e.stage.Dim
	membership := builtin.Indicator(v.theta.Cols, targets, func(k, r int) bool { return e.Cluster[r] == k })
	observed := builtin.Indicator(v.own.Rows, targets, func(n, r int) bool { return e.Observes(e.stage.Homes[n*dim:][:dim], r) })

	threat := v.theta.MatMul(v.theta.Const(membership)).Scale((1 - e.Trust) / e.Total).Shift(e.Trust)
	base := threat.Scale(e.Score[2]).Shift(e.Score[0])
	distances := squaredDistances(v.own, e.Targets)
	ownScore := base.Sub(distances.Scale(e.Score[1]))
	neighbourScore := arcs.ofOwner(base).Sub(squaredDistances(v.neighbours, e.Targets).Scale(e.Score[1]))
	allMiss := ownScore.Softplus().Add(arcs.sum(neighbourScore.Softplus())).Scale(-1).Exp()
	return allMiss.Not().Sub(distances.Scale(e.Tradeoff)).Mul(v.own.Const(observed)).RowSums()
}

// edgePenalty returns P(g, λ) as model.Rule defines it, for links of the given squared lengths.
func edgePenalty(penalty model.Penalty, radius float64, squared builtin.Node) builtin.Node {
	// Where two agents coincide the root is taken of 1 and then dropped, which makes its gradient zero.
	apart := squared.Above(0)
	g, lambda := squared.Add(apart.Not()).Sqrt().Mul(apart).Shift(-radius), penalty.Start
	switch penalty.Rule {
	case model.Augmented:
		const c = model.AugmentedWeight
		return g.Scale(c).Shift(lambda).PositivePart().Square().Shift(-lambda * lambda).Scale(1.0 / (2 * c))
	case model.Hinge:
		g = g.PositivePart()
	}
	return g.Square().Scale(lambda)
}

// logistic returns 1/(1 + exp(−z)), as exp(−softplus(−z)), which cannot overflow.
func logistic(z builtin.Node) builtin.Node { return z.Scale(-1).Softplus().Scale(-1).Exp() }

// squaredDistance returns the column of ‖xᵢ − yᵢ‖² over the rows i.
func squaredDistance(x, y builtin.Node) builtin.Node { return x.Sub(y).Square().RowSums() }

func squaredFromHome(x builtin.Node, s *model.Stage) builtin.Node {
	return squaredDistance(x, x.Const(builtin.Matrix(s.Homes, x.Rows, x.Cols)))
}

// squaredDistances returns ‖xᵢ − pₖ‖² for each row i of x and each point k. It goes coordinate by
// coordinate, because ‖x‖² − 2x·p + ‖p‖² would cancel far from the origin.
func squaredDistances(x builtin.Node, points []float64) (sum builtin.Node) {
	dim := x.Cols
	for j := range dim {
		axis := builtin.Indicator(dim, 1, func(r, _ int) bool { return r == j })
		coordinates := builtin.Tabulate(1, len(points)/dim, func(_, k int) float64 { return points[k*dim+j] })
		square := x.MatMul(x.Const(axis)).Sub(x.Const(coordinates)).Square()
		if j > 0 {
			square = sum.Add(square)
		}
		sum = square
	}
	return sum
}
