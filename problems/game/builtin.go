package game

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game/model"
)

// parameters returns the data of a payoff that ships, and nil for any other, even one
// that embeds it: that one's methods may differ from what was derived by hand.
func parameters(p Payoff) model.Parameters {
	switch p := p.(type) {
	case Coverage:
		return model.Coverage(p)
	case Engagement:
		return model.Engagement(p)
	case Quadratic:
		return model.Quadratic(p)
	}
	return nil
}

// Coverage is the Payoff that model.Coverage describes.
type Coverage model.Coverage

// Own returns Σₖ θₖsₙₖ − α‖xₙ − hₙ‖².
func (c Coverage) Own(a Agents) *graph.Expr {
	base := affine(c.Score[0]-2*c.Score[1]*c.Spread*c.Spread, c.Score[2]/c.Total, a.Theta)
	score := ops.Sigmoid(ops.Sub(base, times(c.Score[1], squaredDistances(a.X, c.Centres))))
	return ops.Sub(ops.Sum(ops.Mul(a.Theta, score), 1), times(c.Tradeoff, squaredDistance(a.X, a.Home)))
}

// Pair returns −α·exp(−‖xₙ − xₘ‖²/2ρ²).
func (c Coverage) Pair(p Pairs) *graph.Expr {
	return times(-c.Tradeoff, ops.Exp(times(-0.5/(p.Radius*p.Radius), squaredDistance(p.X, p.Y))))
}

// Engagement is the PooledPayoff that model.Engagement describes.
type Engagement model.Engagement

// Own returns the exposure −α Σᵣ ‖xₙ − xᵣ‖², over observed targets.
func (e Engagement) Own(a Agents) *graph.Expr {
	return times(-e.Tradeoff, e.sumObserved(a, squaredDistances(a.X, e.Targets)))
}

// Pair returns, for each target, the logarithm of the chance that the neighbour misses it.
func (e Engagement) Pair(p Pairs) *graph.Expr { return e.logMiss(p.Y, p.Theta) }

// Pool returns the expected number of observed targets that the agent or a neighbour hits.
func (e Engagement) Pool(a Agents, sum *graph.Expr) *graph.Expr {
	return e.sumObserved(a, affine(1, -1, ops.Exp(ops.Add(e.logMiss(a.X, a.Theta), sum))))
}

// logMiss returns ln(1 − logistic(z)) = −softplus(z), for each row of x and each target.
func (e Engagement) logMiss(x, theta *graph.Expr) *graph.Expr {
	threat := affine(e.Trust, (1-e.Trust)/e.Total, ops.Gather(theta, 1, e.Cluster))
	score := ops.Sub(affine(e.Score[0], e.Score[2], threat), times(e.Score[1], squaredDistances(x, e.Targets)))
	return ops.Neg(ops.Softplus(score))
}

func (e Engagement) sumObserved(a Agents, byTarget *graph.Expr) *graph.Expr {
	if e.Sight > 0 {
		hidden := ops.Greater(squaredDistances(a.Home, e.Targets), graph.Scalar(e.Sight*e.Sight))
		byTarget = ops.Where(hidden, graph.Scalar(0), byTarget)
	}
	return ops.Sum(byTarget, 1)
}

// Quadratic is the Payoff that model.Quadratic describes.
type Quadratic model.Quadratic

// Own returns wₙθ·xₙ − aₙ‖xₙ − hₙ‖².
func (q Quadratic) Own(a Agents) *graph.Expr {
	gain := ops.Mul(graph.Const(q.Gain), ops.Sum(ops.Mul(a.Theta, a.X), 1))
	return ops.Sub(gain, ops.Mul(graph.Const(q.Anchor), squaredDistance(a.X, a.Home)))
}

// Pair returns −bₙ‖xₙ − xₘ‖².
func (q Quadratic) Pair(p Pairs) *graph.Expr {
	coupling := graph.Const(q.Coupling)
	if len(q.Coupling) > 1 {
		coupling = ops.Gather(coupling, 0, p.From)
	}
	return ops.Neg(ops.Mul(coupling, squaredDistance(p.X, p.Y)))
}

func (q Quadratic) symmetric() bool { return slices.Min(q.Coupling) == slices.Max(q.Coupling) }
