package analytic

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/internal/sparse"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A Sensitivity gives the derivative of a game's equilibrium in payments p, which add pₙ·xₙ to the
// payoff of each agent n. With F = (∇ₙfₙ)ₙ and the active constraints cₖ, the equilibrium has
//
//	F(x) + p = Σₖ λₖ∇cₖ(x),   cₖ(x) = 0.
//
// Differentiating gives H·dx + Aᵀdλ = dp and A·dx = 0, where H = −∇F + Σₖ λₖ∇²cₖ and A has the rows ∇cₖ.
// So the gradient of v·x in p is the y that solves the adjoint system
//
//	Hᵀy + Aᵀν = v,   Ay = 0.
//
// A Sensitivity serves one goroutine at a time.
type Sensitivity struct {
	stage  *model.Stage
	payoff payoff
	rules  [][]belief.Node
	lu     *sparse.LU

	jacobian             *sparse.Matrix // ∇F
	neighbours, external []float64      // a row for each arc from n to m: xₘ, and ∇ₘfₙ
}

// NewSensitivity returns that of the payoff p on s. rules holds the values of θ over which payoffs are
// averaged: one list for all agents, or one for each.
func NewSensitivity(ctx context.Context, s *model.Stage, p model.Parameters, rules [][]belief.Node) (*Sensitivity, error) {
	if len(rules) == 0 || len(rules[0]) == 0 {
		return nil, errors.New("a sensitivity needs one or more values of θ")
	}
	f, err := derivation(s, p, len(rules[0][0].Theta))
	if err != nil {
		return nil, err
	}
	lu, err := sparse.Analyze(ctx, s)
	if err != nil {
		return nil, err
	}
	byArc := len(s.Network.Neighbours()) * s.Dim
	return &Sensitivity{s, f, rules, lu, sparse.NewMatrix(s), make([]float64, byArc), make([]float64, byArc)}, nil
}

// fits returns an error unless each vector has a row for each agent.
func (s *Sensitivity) fits(vectors ...[]float64) error {
	for _, v := range vectors {
		if len(v) != len(s.stage.Homes) {
			return fmt.Errorf("the game has %d variables, but was given %d", len(s.stage.Homes), len(v))
		}
	}
	return nil
}

// eachNode calls visit for each agent n and each θ that it weighs, with its action and its neighbours'.
func (s *Sensitivity) eachNode(x []float64, visit func(n int, node belief.Node, own, neighbours []float64)) {
	s.stage.Look(s.neighbours, x)
	for n := range s.stage.Network.Agents() {
		lo, hi := s.stage.Network.Arcs(n)
		for _, node := range s.rules[min(n, len(s.rules)-1)] {
			visit(n, node, chunk.Row(x, n, s.stage.Dim), s.neighbours[lo*s.stage.Dim:hi*s.stage.Dim])
		}
	}
}

// firsts returns the welfare at x, and sets field to F.
func (s *Sensitivity) firsts(field, x []float64) (welfare float64) {
	clear(field)
	grad := make([]float64, s.stage.Dim)
	s.eachNode(x, func(n int, node belief.Node, own, neighbours []float64) {
		welfare += node.Weight * s.payoff.local(grad, n, own, neighbours, node.Theta)
		floats.AddScaled(chunk.Row(field, n, len(grad)), node.Weight, grad)
	})
	return welfare
}

// Jacobian returns the blocks of ∇F at x, each row-major: ∂Fₙ/∂xₙ for each agent, and ∂Fₙ/∂xₘ for each arc.
// The next call of any method overwrites them.
func (s *Sensitivity) Jacobian(x []float64) (own, cross []float64, err error) {
	if err := s.fits(x); err != nil {
		return nil, nil, err
	}
	own, cross = s.jacobian.Own, s.jacobian.Cross
	clear(own)
	clear(cross)
	clear(s.external)
	dim := s.stage.Dim
	s.eachNode(x, func(n int, node belief.Node, action, neighbours []float64) {
		lo, hi := s.stage.Network.Arcs(n)
		d := seconds{chunk.Row(own, n, dim*dim), cross[lo*dim*dim : hi*dim*dim], s.external[lo*dim : hi*dim]}
		s.payoff.addSeconds(d, node.Weight, n, action, neighbours, node.Theta)
	})
	return own, cross, checkFinite(taint(own) + taint(cross))
}

// Welfare returns W = Σₙ fₙ and, unless grad is nil, sets it to ∇ₘW = ∇ₘfₘ + Σₙ ∇ₘfₙ, over the neighbours n of m.
func (s *Sensitivity) Welfare(grad, x []float64) (float64, error) {
	if err := s.fits(x); err != nil {
		return 0, err
	}
	if grad == nil {
		welfare := s.firsts(make([]float64, len(x)), x)
		return welfare, checkFinite(welfare)
	}
	if _, _, err := s.Jacobian(x); err != nil {
		return 0, err
	}
	if err := s.fits(grad); err != nil {
		return 0, err
	}
	welfare := s.firsts(grad, x)
	for a, m := range s.stage.Network.Neighbours() {
		floats.Add(chunk.Row(grad, m, s.stage.Dim), chunk.Row(s.external, a, s.stage.Dim))
	}
	return welfare, checkFinite(welfare + taint(grad))
}

// Pullback returns the gradient of v·x in the payments, at their equilibrium x, whose edges have the given
// multipliers. It fails if the equilibrium is not locally unique. At a constraint that is only just active,
// it is the gradient on one side of the kink.
func (s *Sensitivity) Pullback(v, x, multipliers, payments []float64) ([]float64, error) {
	if err := s.fits(v, x, payments); err != nil {
		return nil, err
	}
	edges, dim, h := s.stage.Network.Edges(), s.stage.Dim, s.jacobian
	if len(multipliers) != len(edges) {
		return nil, fmt.Errorf("there are %d multipliers for %d edges", len(multipliers), len(edges))
	}
	if _, _, err := s.Jacobian(x); err != nil {
		return nil, err
	}
	floats.Scale(-1, h.Own)
	floats.Scale(-1, h.Cross)
	push := make([]float64, len(x)) // F + p, less what the edges hold back
	s.firsts(push, x)
	floats.Add(push, payments)

	// The length ‖u‖ has the gradient a = u/‖u‖ and the Hessian (I − aaᵀ)/‖u‖.
	var active []sparse.Active
	for e, ends := range edges {
		if lambda := multipliers[e]; lambda > 0 {
			direction, length := unit(chunk.Row(x, ends[0], dim), chunk.Row(x, ends[1], dim))
			a := sparse.Normal{Agent: ends[0], Edge: e, Direction: direction}
			h.AddConstraint(a, -lambda/length, lambda/length)
			h.AddScaled(push, -lambda, a)
			active = append(active, sparse.Active{Normal: a})
		}
	}
	size := floats.Norm(x, math.Inf(1))
	for n := range s.stage.Network.Agents() {
		active = s.appendRegion(active, n, chunk.Row(x, n, dim), chunk.Row(push, n, dim), size)
	}
	return s.lu.SolveTransposed(h, active, v)
}

// appendRegion appends the limits of the region against which agent n pushes, and adds their curvature to H.
// size is that of all the actions.
func (s *Sensitivity) appendRegion(active []sparse.Active, n int, x, push []float64, size float64) []sparse.Active {
	const touching = 1e-10 // relative; an equilibrium meets its active constraints ten times better
	normal := func(direction []float64) sparse.Normal {
		return sparse.Normal{Agent: n, Edge: sparse.NoEdge, Direction: direction}
	}
	switch r := s.stage.Region.(type) {
	case model.Ball:
		direction, length := unit(x, r.Centre)
		if lambda := floats.Dot(push, direction); length >= r.Radius-touching*size && lambda > 0 {
			s.jacobian.AddConstraint(normal(direction), -lambda/length, lambda/length)
			active = append(active, sparse.Active{Normal: normal(direction)})
		}
	case model.Box:
		for j, v := range x {
			if v >= r.Upper[j]-touching*size && push[j] >= 0 || v <= r.Lower[j]+touching*size && push[j] <= 0 {
				axis := make([]float64, len(x))
				axis[j] = 1
				active = append(active, sparse.Active{Normal: normal(axis)})
			}
		}
	}
	return active
}

// unit returns the direction and the length of x − y.
func unit(x, y []float64) (direction []float64, length float64) {
	direction, length = make([]float64, len(x)), floats.Distance(x, y, 2)
	addAway(direction, 1/length, x, y)
	return direction, length
}
