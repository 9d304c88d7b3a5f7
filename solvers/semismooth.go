package solvers

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// This file solves the linearised inequality of one step of Newton, by the semismooth Newton method
// (Qi and Sun, 1993) on Robinson's normal map N (1992):
//
//	z ← z − α·N′(z)⁻¹N(z).
//
// N is smooth on each face of the set, and N′ is its derivative on the face onto which z projects. The
// first steps have α = 1. If they do not find a zero, later ones halve α until ‖N‖ falls.

// A modelPoint is a point z of Robinson's normal map for Newton's damped linear model,
//
//	N(z) = T + (J + μ)(P(z) − w) + (1 + μ)(z − P(z)),
//
// whose zeros project onto the model's solutions. All but z and w are in scaled units.
type modelPoint struct {
	z, w     []float64 // z and P(z)
	move     []float64 // P(z) less the iterate
	change   []float64 // J·move
	residual []float64 // N(z)
	norm     float64
}

func (s *newton) modelAt(z []float64) *modelPoint {
	n := len(z)
	p := &modelPoint{z: z, w: slices.Clone(z), move: make([]float64, n), change: make([]float64, n), residual: make([]float64, n)}
	s.joint.project(p.w)
	floats.Mul(floats.SubTo(p.move, p.w, s.at.w), s.units)
	for i, unit := range s.units {
		p.change[i] = floats.Dot(s.jacobian.RawRowView(i), p.move)
		p.residual[i] = s.constant[i] + p.change[i] + s.damping*p.move[i] + (1+s.damping)*(z[i]-p.w[i])*unit
	}
	p.norm = norm2(p.residual)
	return p
}

// gradientTarget returns w − t·T/D.
func (s *newton) gradientTarget(t float64) []float64 {
	z := floats.DivTo(make([]float64, len(s.weights)), s.at.t, s.weights)
	return floats.AddScaledTo(z, s.at.w, -t, z)
}

// solveModel returns the closest that semismooth Newton steps from z come to a zero of N.
func (s *newton) solveModel(z []float64) *modelPoint {
	const (
		fullSteps   = 4    // these find the right face fastest, but may cycle
		maxSteps    = 15   // a model that needs more is better solved with more damping
		leastAlpha  = 1e-3 // ten halvings
		inexactness = 0.02 // the residual allowed, relative to the proximal term: far below trusted
	)
	p := s.modelAt(z)
	best := p
	rounding := fewUlps * norm2(floats.MulTo(s.work, p.z, s.units))
	for k := 0; k < maxSteps && s.driver.ctx.Err() == nil; k++ {
		d := s.modelDirection(p)
		if !allFinite(d) {
			break
		}
		from := p
		for alpha := 1.0; ; alpha /= 2 {
			p = s.modelAt(floats.AddScaledTo(make([]float64, len(d)), from.z, alpha, d))
			backtrack := k >= fullSteps && p.norm >= from.norm
			if !backtrack || alpha/2 <= leastAlpha {
				break
			}
		}
		if p.norm <= rounding+(inexactness*s.damping+newtonRoundoff)*norm2(p.move) {
			return p
		}
		if p.norm < best.norm {
			best = p
		}
	}
	return best
}

// modelDirection solves ((J + μ)G + (1 + μ)(I − G))d = −N, where G is the derivative of P at z.
// The columns of G that belong to fixed variables are zero, so only the rest are factorised.
func (s *newton) modelDirection(p *modelPoint) []float64 {
	s.face.locate(s.joint, p.z, p.w)
	free := s.face.free()
	d := make([]float64, len(p.z))
	if len(free) > 0 {
		system, solution := mat.NewDense(len(free), len(free), nil), mat.NewVecDense(len(free), nil)
		row, unit := make([]float64, len(d)), make([]float64, len(d))
		for r, i := range free {
			copy(row, s.jacobian.RawRowView(i))
			row[i] += s.damping
			s.face.differentiate(row)
			clear(unit)
			unit[i] = 1
			s.face.differentiate(unit)
			unit[i]--
			gather(system.RawRowView(r), floats.AddScaledTo(row, row, -1-s.damping, unit), free)
			solution.SetVec(r, -p.residual[i])
		}
		// The condition number is no matter here: every step is judged by its outcome.
		_ = solution.SolveVec(system, solution)
		for r, i := range free {
			d[i] = solution.AtVec(r)
		}
	}
	along := slices.Clone(d)
	s.face.differentiate(along)
	for _, i := range s.face.fixed {
		d[i] = -(p.residual[i] + floats.Dot(s.jacobian.RawRowView(i), along)) / (1 + s.damping)
	}
	return floats.DivTo(d, d, s.units)
}

func gather(dst, src []float64, indices []int) {
	for k, i := range indices {
		dst[k] = src[i]
	}
}
