package solvers

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The trust region, with the values of Nocedal and Wright's Algorithm 4.1. The agreement of a step is
// the fall of the objective over the fall that the quadratic model predicted.
const (
	leastAgreement = 1e-4 // for a step to be taken
	poorAgreement  = 0.25 // below which the radius shrinks
	goodAgreement  = 0.75 // above which it grows
	radiusShrink   = 4
	radiusGrowth   = 2
	maxShrinks     = 40 // in one step; by then the radius is lost in rounding
)

// NewtonCG is Newton's method in a trust region, for problems with no constraints. Each step minimises the
// quadratic model by Steihaug's truncated conjugate gradients, which follow negative curvature to the
// edge of the region. It needs only products with the Hessian, and few steps on ill-conditioned problems.
type NewtonCG struct {
	// HessianProduct writes ∇²f(x)·v to dst, which it receives zeroed. If it is nil, differences
	// of gradients stand in for it.
	HessianProduct func(dst, x, v []float64) error
}

func (NewtonCG) searchesLine() bool { return true }

// Begin implements [Method].
func (m NewtonCG) Begin(f Objective, set Set, n int) (Step, error) {
	if err := checkMethod("", 0, set, n); err != nil {
		return nil, err
	}
	box := boxOf(set, n)
	if !onlyBounds(set, n) || slices.ContainsFunc(box.Lower, isFinite) || slices.ContainsFunc(box.Upper, isFinite) {
		return nil, errors.New("solvers: NewtonCG takes no bounds or other Set: use LBFGS or the interior-point method")
	}
	return m.begin(f, set, n, 0)
}

// inUnits returns the method for the variables x/units.
func (m NewtonCG) inUnits(units []float64) NewtonCG {
	if m.HessianProduct == nil {
		return m
	}
	x, v := make([]float64, len(units)), make([]float64, len(units))
	return NewtonCG{func(dst, scaledX, scaledV []float64) error {
		err := m.HessianProduct(dst, floats.MulTo(x, scaledX, units), floats.MulTo(v, scaledV, units))
		floats.Mul(dst, units)
		return err
	}}
}

// begin takes a set only as a way to hold some variables where they are.
func (m NewtonCG) begin(f Objective, set Set, n int, _ float64) (Step, error) {
	vector := func() []float64 { return make([]float64, n) }
	t := &trustRegion{
		NewtonCG: m, f: f, movable: vector(), free: vector(), trial: newPoint(n),
		move: vector(), residual: vector(), direction: vector(), product: vector(),
	}
	box := boxOf(set, n)
	for i := range t.movable {
		if box.Lower[i] < box.Upper[i] {
			t.movable[i] = 1
		}
	}
	return t.step, nil
}

// A trustRegion is one run of NewtonCG.
type trustRegion struct {
	NewtonCG
	f          Objective
	movable    []float64 // 1 for each variable that the set lets move, and 0 for the rest
	free       []float64 // the same, less those that the present step holds
	radius     float64
	firstSlope float64 // the length of the first gradient

	trial                              *Point
	move, residual, direction, product []float64
}

// slope returns the length of the gradient in the free variables, and leaves that gradient in residual.
func (t *trustRegion) slope(p *Point) float64 { return norm2(floats.MulTo(t.residual, p.Grad, t.free)) }

func (t *trustRegion) step(p *Point) error {
	if copy(t.free, t.movable); t.radius == 0 {
		t.radius, t.firstSlope = size(p.X), t.slope(p)
	}
	var undefined error
	for range maxShrinks {
		predicted := t.minimizeModel(p)
		if t.holdSettled(p) {
			continue
		}
		length := norm2(t.move)
		if floats.AddTo(t.trial.X, p.X, t.move); slices.Equal(t.trial.X, p.X) {
			break
		}
		agreement := 0.0
		if undefined = t.trial.evaluate(t.f); undefined == nil {
			fall := p.Value - t.trial.Value
			// Where rounding hides the fall, the trapezoidal rule on the slopes gives it.
			if rounding := roundoff * math.Abs(p.Value); predicted < rounding && math.Abs(fall) < rounding {
				fall = -(floats.Dot(p.Grad, t.move) + floats.Dot(t.trial.Grad, t.move)) / 2
			}
			agreement = fall / predicted
		}
		if agreement > goodAgreement {
			t.radius = max(t.radius, radiusGrowth*length)
		} else if !(agreement >= poorAgreement) {
			t.radius = length / radiusShrink
		}
		if agreement > leastAgreement {
			p.copyFrom(t.trial)
			return nil
		}
	}
	return cmp.Or(undefined, errNoProgress)
}

// holdSettled holds the variables whose moves are lost in rounding, if they have most of the gradient, and
// reports whether it has. The model would promise a fall from them that never comes, and neglect the others.
func (t *trustRegion) holdSettled(p *Point) bool {
	isSettled := func(i int) bool { return t.free[i] > 0 && math.Abs(t.move[i]) < fewUlps*math.Abs(p.X[i]) }
	settled := 0.0
	for i, g := range p.Grad {
		if isSettled(i) {
			settled = math.Hypot(settled, g)
		}
	}
	if settled <= t.slope(p)/2 {
		return false
	}
	for i := range t.free {
		if isSettled(i) {
			t.free[i] = 0
		}
	}
	return true
}

// minimizeModel sets move to Steihaug's step, and returns the fall of the model along it.
func (t *trustRegion) minimizeModel(p *Point) (fall float64) {
	const (
		loosest          = 0.1 // share of the gradient that may remain; it shrinks, for superlinear convergence
		stepsPerVariable = 10  // one would do without rounding
	)
	slope := t.slope(p)
	enough := slope * min(loosest, math.Sqrt(slope/t.firstSlope))
	clear(t.move)
	floats.ScaleTo(t.direction, -1, t.residual)
	for step := 0; step < stepsPerVariable*len(p.X) && slope > enough; step++ {
		length, curvature := t.toBoundary(), t.curvature(p)
		inside := curvature > 0 && slope*slope/curvature < length
		if inside {
			length = slope * slope / curvature
		}
		floats.AddScaled(t.move, length, t.direction)
		if fall += length * (slope*slope - length*curvature/2); !inside {
			break
		}
		floats.AddScaled(t.residual, length, t.product)
		growth := norm2(t.residual) / slope
		slope *= growth
		floats.Scale(growth*growth, t.direction)
		floats.Sub(t.direction, t.residual)
	}
	return fall
}

// toBoundary returns the multiple of direction that takes move to the edge of the region.
func (t *trustRegion) toBoundary() float64 {
	length := norm2(t.direction)
	along := floats.Dot(t.move, t.direction) / length
	room := max(0, t.radius*t.radius-floats.Dot(t.move, t.move))
	return (math.Sqrt(along*along+room) - along) / length
}

// curvature sets product to H·direction, and returns its product with direction.
// Where the Hessian cannot be evaluated, the model is linear.
func (t *trustRegion) curvature(p *Point) float64 {
	var err error
	if clear(t.product); t.HessianProduct != nil {
		err = t.HessianProduct(t.product, p.X, t.direction)
	} else {
		err = t.productByDifferences(p)
	}
	if finiteOr(err, t.product) != nil {
		return 0
	}
	floats.Mul(t.product, t.free)
	return floats.Dot(t.direction, t.product)
}

// productByDifferences adds H·direction to product. No one step suits variables
// whose sizes are far apart, so it takes a difference for each band of sizes.
func (t *trustRegion) productByDifferences(p *Point) error {
	const (
		difference = 1e-8 // relative to the sizes: about √epsilon
		bandBits   = 12   // sizes within a band differ by less than 2¹²
	)
	least := min(1, t.radius)
	size := func(i int) float64 { return max(math.Abs(p.X[i]), least) }
	band := func(i int) int { return math.Ilogb(size(i)/least) / bandBits }
	var longest []float64 // entry of direction in each band, in sizes
	for i, d := range t.direction {
		b := band(i)
		longest = append(longest, make([]float64, max(0, b+1-len(longest)))...)
		longest[b] = max(longest[b], math.Abs(d)/size(i))
	}
	for b := range longest {
		if longest[b] == 0 {
			continue
		}
		h := difference / longest[b]
		for i, d := range t.direction {
			if t.trial.X[i] = p.X[i]; band(i) == b {
				t.trial.X[i] += h * d
			}
		}
		if err := t.trial.evaluate(t.f); err != nil {
			return err
		}
		floats.Sub(t.trial.Grad, p.Grad)
		floats.AddScaled(t.product, 1/h, t.trial.Grad)
	}
	return nil
}
