package bellman

import (
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
)

const (
	epsilon     = 0x1p-52
	leastNormal = 0x1p-1022 // smaller numbers have fewer digits

	// Arithmetic on subnormal numbers is slow, and a local right side decays
	// into them across a large model. So the right side, scaled to norm 1, is
	// raised everywhere by background, and a probability or a part of the
	// solution below negligible counts as zero.
	background = 0x1p-300
	negligible = 0x1p-200

	patience = 40 // steps that BiCGSTAB may take without halving its residual
)

// linear solves Ax = b by BiCGSTAB on the preconditioned
// system Ây = r, restarting from the true residual.
type linear struct {
	system
	x, b          []float64
	y, r, best    []float64
	p, v, t       []float64
	shadow        []float64
	maxRelaxation int
}

func newLinear(m *Model, discount float64) linear {
	l := linear{system: newSystem(m.states, len(m.chain.Index)), shadow: m.shadow, maxRelaxation: steps(discount)}
	for _, v := range []*[]float64{&l.x, &l.b, &l.y, &l.r, &l.best, &l.p, &l.v, &l.t} {
		*v = make([]float64, m.states)
	}
	return l
}

// steps bounds the iterations that a contraction by discount needs to shrink
// an error to nothing. The bound stops growing at a discount of about 0.9992.
func steps(discount float64) int {
	const (
		nats = 100     // γⁿ ≤ e⁻¹⁰⁰ after nats/(1−γ) steps
		most = 1 << 17 // so that a hopeless solve ends
	)
	if n := nats / (1 - discount); n > 0 && n < most {
		return int(n)
	}
	return most
}

// solve sets l.x from l.b, which it overwrites. It aims at ‖b − Ax‖∞ ≤ goal,
// and once progress stalls it settles for enough, or for the rounding of Ax.
// It returns the residual and whether that was met.
func (l *linear) solve(goal, enough float64) (residual float64, ok bool) {
	clear(l.x)
	scale := kernel.MaxAbs(l.b)
	if scale == 0 {
		return 0, true
	}
	kernel.Map(kernel.Div, l.b, l.b, []float64{scale}, nil)
	kernel.Map(kernel.Add, l.b, l.b, []float64{background}, nil)
	residual, ok = l.refine(goal/scale, enough/scale)
	for i, x := range l.x {
		if math.Abs(x) < negligible {
			x = 0
		}
		l.x[i] = x * scale
	}
	return residual * scale, ok
}

// refine corrects l.x round after round. A round that fails to halve the
// residual is followed by relaxation, twice as long each time, which is slow
// but cannot fail.
func (l *linear) refine(goal, enough float64) (residual float64, ok bool) {
	copy(l.r, l.b)
	least, relaxation, stalled := 1.0, patience, false
	for {
		kernel.Map(kernel.Mul, l.r, l.r, l.inverse, nil)
		l.lower.solve(l.r)
		clear(l.y)
		if stalled {
			l.relax(relaxation, goal/2)
			relaxation *= 2
		}
		l.bicgstab(goal / 2)
		l.upper.solve(l.best)
		kernel.Axpy(l.x, 1, l.best)

		l.residual(l.r, l.b, l.x)
		residual = kernel.MaxAbs(l.r)
		size := kernel.MaxAbs(l.x)
		stalled = residual > least/2
		atGoal := residual <= goal
		atLastDigits := residual <= min(enough, roundoff/4*size)
		acceptable := residual <= max(enough, l.roundoff()*size)
		switch {
		case math.IsNaN(residual) || math.IsInf(residual, 0):
			return residual, false
		case atGoal || atLastDigits:
			return residual, true
		case !stalled:
			least = residual
		case acceptable:
			return residual, true
		case relaxation > l.maxRelaxation:
			return residual, false
		}
	}
}

// relax takes up to n steps of y ← y + r, each at least as good as a symmetric
// Gauss–Seidel sweep.
func (l *linear) relax(n int, goal float64) {
	for ; n > 0 && kernel.MaxAbs(l.r) > goal; n-- {
		l.apply(l.v, l.r)
		l.advance(1, l.r, l.v)
	}
}

// advance moves y by step·direction, whose image under Â is given.
func (l *linear) advance(step float64, direction, image []float64) {
	kernel.Axpy(l.y, step, direction)
	kernel.Axpy(l.r, -step, image)
}

// bicgstab improves y until ‖r‖∞ ≤ goal, or until it breaks down or stagnates.
// It leaves in l.best the last y that halved the residual or met the goal.
func (l *linear) bicgstab(goal float64) {
	least, idle := math.Inf(1), 0
	done := func() bool {
		norm := kernel.MaxAbs(l.r)
		if norm <= max(goal, least/2) {
			least, idle = norm, 0
			copy(l.best, l.y)
		}
		return norm <= goal || math.IsNaN(norm)
	}
	if done() {
		return
	}
	copy(l.p, l.r)
	rho := kernel.Dot(l.shadow, l.r)
	for ; idle < patience; idle++ {
		l.apply(l.v, l.p)
		sigma := kernel.Dot(l.shadow, l.v)
		if l.advance(rho/sigma, l.p, l.v); done() {
			return
		}
		l.apply(l.t, l.r)
		omega := kernel.Dot(l.t, l.r) / kernel.Dot(l.t, l.t)
		if l.advance(omega, l.r, l.t); done() {
			return
		}
		// p ← r + β(p − ωv)
		rho = kernel.Dot(l.shadow, l.r)
		kernel.Axpy(l.p, -omega, l.v)
		kernel.Map(kernel.Mul, l.p, l.p, []float64{rho / (sigma * omega)}, nil)
		kernel.Axpy(l.p, 1, l.r)
	}
}
