package game

import (
	"math"

	"github.com/gradus-go/gradus/solvers"
)

// A splitting states the payments p in variables u ≥ 0 in which their magnitudes are linear. Each payment is
// the value nearest zero that its bounds allow, plus a part for each direction in which it can leave that.
// A leader with no budget and no cost L1 needs none of this, and u is then p.
type splitting struct {
	base  []float64
	parts []part
	set   solvers.Set // of u
	split bool
}

// A part adds sign·u to a payment.
type part struct {
	payment int
	sign    float64
}

func (r *reaction) splitting() splitting {
	s := splitting{base: make([]float64, len(r.payments))}
	var box solvers.Box
	add := func(payment int, sign, lower, upper float64) {
		s.parts, box.Lower, box.Upper = append(s.parts, part{payment, sign}), append(box.Lower, lower), append(box.Upper, upper)
	}
	budgeted := r.Budget > 0 && !math.IsInf(r.Budget, 1)
	left := r.Budget
	s.split = budgeted || r.Cost.L1 > 0
	for k, p := range r.payments {
		if !s.split {
			add(k, 1, p.Min, p.Max)
			continue
		}
		s.base[k] = p.nearestZero()
		left -= math.Abs(s.base[k])
		if p.Min < s.base[k] {
			add(k, -1, 0, s.base[k]-p.Min)
		}
		if p.Max > s.base[k] || p.Min == p.Max {
			add(k, 1, 0, p.Max-s.base[k])
		}
	}
	if s.set = box; budgeted {
		s.set = solvers.Budget{Caps: box.Upper, Total: max(0, left)}
	}
	return s
}

// payments returns the payments that u stands for.
func (s splitting) payments(u []float64) []float64 {
	p := append([]float64(nil), s.base...)
	for i, part := range s.parts {
		p[part.payment] += part.sign * u[i]
	}
	return p
}

// variables returns the u of the allowed payments that are nearest to p.
func (s splitting) variables(p []float64) ([]float64, error) {
	u := make([]float64, len(s.parts))
	for i, part := range s.parts {
		u[i] = part.sign * (p[part.payment] - s.base[part.payment])
	}
	return u, s.set.Project(u)
}

// loss returns −J as a function of u, given J without the cost's term l1·Σ|p|.
func (s splitting) loss(f solvers.Objective, l1 float64) solvers.Objective {
	var fixed float64
	for _, p := range s.base {
		fixed += l1 * math.Abs(p)
	}
	return func(grad, u []float64) (float64, error) {
		var inPayments []float64
		if grad != nil {
			inPayments = make([]float64, len(s.base))
		}
		value, err := f(inPayments, s.payments(u))
		loss := fixed - value
		for i, part := range s.parts {
			if loss += l1 * u[i]; grad != nil {
				grad[i] = l1 - part.sign*inPayments[part.payment]
			}
		}
		return loss, err
	}
}
