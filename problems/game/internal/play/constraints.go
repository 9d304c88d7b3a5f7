package play

import (
	"fmt"
	"math"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/internal/sparse"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A constraint is c(x) ≤ 0, where c is in units of length and has a unit normal where it is zero.
// It is one of
//
//	(‖xₙ − xₘ‖² − ρ²)/2ρ     for an edge,
//	(‖xₙ − centre‖² − r²)/2r for a ball,
//	±(xₙⱼ − bound)           for a side of a box.
type constraint struct {
	sparse.Normal // at the point of the last call of evaluate

	radius      float64   // of an edge or a ball; zero for a side
	centre      []float64 // of a ball
	entry       int       // the place of xₙⱼ in x
	sign, bound float64
	equality    bool // the box has no width in this coordinate
}

// constraintsOf lists the constraints of a stage, those of its edges first.
func constraintsOf(s *model.Stage) (all []constraint) {
	normal := func(agent, edge int) sparse.Normal {
		return sparse.Normal{Agent: agent, Edge: edge, Direction: make([]float64, s.Dim)}
	}
	for e, ends := range s.Network.Edges() {
		all = append(all, constraint{Normal: normal(ends[0], e), radius: s.Radius})
	}
	for n := range s.Network.Agents() {
		switch r := s.Region.(type) {
		case model.Ball:
			all = append(all, constraint{Normal: normal(n, sparse.NoEdge), radius: r.Radius, centre: r.Centre})
		case model.Box:
			side := func(j int, sign, bound float64) {
				if !math.IsInf(bound, 0) {
					all = append(all, constraint{Normal: normal(n, sparse.NoEdge), entry: n*s.Dim + j, sign: sign, bound: bound, equality: r.Lower[j] == r.Upper[j]})
					all[len(all)-1].Direction[j] = sign
				}
			}
			for j := range s.Dim {
				if side(j, 1, r.Upper[j]); r.Lower[j] < r.Upper[j] {
					side(j, -1, r.Lower[j])
				}
			}
		}
	}
	return all
}

// evaluate returns c(x), and sets the normal to its gradient.
func (c *constraint) evaluate(s *model.Stage, x []float64) float64 {
	if c.radius == 0 {
		return c.sign * (x[c.entry] - c.bound)
	}
	own, from := chunk.Row(x, c.Agent, s.Dim), c.centre
	if c.Edge != sparse.NoEdge {
		from = chunk.Row(x, s.Network.Edges()[c.Edge][1], s.Dim)
	}
	var squared float64
	for j, v := range own {
		c.Direction[j] = (v - from[j]) / c.radius
		squared += c.Direction[j] * c.Direction[j]
	}
	return c.radius * (squared - 1) / 2
}

// curvature returns the multiple of the identity that is the Hessian of c in one agent's action.
func (c *constraint) curvature() float64 {
	if c.radius == 0 {
		return 0
	}
	return 1 / c.radius
}

func (c *constraint) describe(s *model.Stage) string {
	switch {
	case c.Edge != sparse.NoEdge:
		return fmt.Sprintf("the edge between agents %d and %d", c.Agent, s.Network.Edges()[c.Edge][1])
	case c.radius > 0:
		return fmt.Sprintf("the ball's limit on agent %d", c.Agent)
	}
	return fmt.Sprintf("the box's limit on coordinate %d of agent %d", c.entry%s.Dim, c.Agent)
}

// force returns the multiplier μ with which a penalty γ answers w = λ + γc, and the slope dμ/dw.
// With no smoothing that is max(0, w), whose fixed point μ = λ is complementarity.
//
// Smoothing of a width δ, a force, rounds the corner of complementarity into √λ + √(−κc) = √δ, and
// leaves it alone where λ > δ or −κc > δ. With r = γ/κ, the root a = √μ then solves a² − r(√δ − a)² = w.
func force(w, width, r float64) (mu, slope float64) {
	switch {
	case w <= -r*width:
		return 0, 0
	case w >= width:
		return w, 1
	}
	root := math.Sqrt(width)
	a := (r*width + w) / (r*root + math.Sqrt(r*width+(1-r)*w))
	return a * a, a / (a + r*(root-a))
}
