package solvers

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	// The objective and each constraint are scaled so that their steepest slope at the start is in this range.
	leastSlope, greatestSlope = 1, 100
	// oddLength is the factor by which a variable's natural length must differ from 1 to be taken as its unit.
	oddLength = 1e5
)

// A standardForm restates a problem as the interior-point method takes it:
//
//	minimise φ(w)   subject to   c(w) = 0 and bounds on w.
//
// The vector w holds x/units and then a slack s ≥ 0 for each inequality, so that c = rowScale∘g + s and
// φ = objectiveScale·f. The scales are powers of two, and round nothing. A variable whose bounds are
// equal has the unit 0, so that nothing depends on its entry of w.
type standardForm struct {
	f           Objective
	constraints *Constraints
	derivatives *Derivatives
	box         Box

	n, m, slacks      int // the numbers of entries of x, of constraints and of inequalities
	jacobian, hessian pattern
	bounds            []bound

	units, rowScale []float64
	objectiveScale  float64
}

// A bound requires that its gap, sign·(w[variable] − at), be positive.
type bound struct {
	variable int
	sign, at float64
	oneSided bool // the variable has no other bound
}

// A primalDual is a point of a standard form, with its multipliers and the functions' values there.
type primalDual struct {
	w, x []float64
	// gap is kept apart from w, because it can be far smaller than the rounding error of w.
	gap  []float64
	y, z []float64 // the multipliers of the constraints and of the bounds

	value             float64
	grad, c, jacobian []float64
}

func (s *standardForm) newPoint() *primalDual {
	return &primalDual{
		w: make([]float64, s.n+s.slacks), x: make([]float64, s.n), gap: make([]float64, len(s.bounds)),
		y: make([]float64, s.m), z: make([]float64, len(s.bounds)),
		grad: make([]float64, s.n+s.slacks), c: make([]float64, s.m), jacobian: make([]float64, len(s.jacobian.rows)),
	}
}

// newStandardForm chooses the scales from the derivatives at the start x.
func newStandardForm(f Objective, x []float64, settings *Settings) (*standardForm, error) {
	constraints, d := cmp.Or(settings.Constraints, &Constraints{}), settings.Derivatives
	s := &standardForm{
		f: f, constraints: constraints, derivatives: d, box: boxOf(settings.Set, len(x)),
		n: len(x), m: constraints.Count, slacks: constraints.Count - constraints.Equalities,
		jacobian: pattern{slices.Clone(d.JacobianRows), slices.Clone(d.JacobianCols)}, hessian: pattern{d.HessianRows, d.HessianCols},
		units: slices.Repeat([]float64{1}, len(x)), rowScale: slices.Repeat([]float64{1}, constraints.Count), objectiveScale: 1,
	}
	for j := range s.slacks {
		s.jacobian.rows, s.jacobian.cols = append(s.jacobian.rows, j), append(s.jacobian.cols, s.n+j)
	}
	s.chooseUnits(x)
	s.listBounds()
	p := s.newPoint()
	s.placeInside(p, x, firstPush)
	hessian, err := s.expand(p)
	if err != nil {
		return nil, startError(err)
	}
	s.chooseScales(p, hessian)
	return s, nil
}

// boxOf returns the bounds of a set that is a box, or a product of boxes.
func boxOf(set Set, n int) Box {
	box := Box{make([]float64, n), make([]float64, n)}
	eachFactor(shapeOf(set), 0, n, func(s factor, from, to int) {
		for i := from; i < to; i++ {
			box.Lower[i], box.Upper[i] = s.bounds(i - from)
		}
	})
	return box
}

// onlyBounds reports whether a set is a box, or a product of boxes.
func onlyBounds(set Set, n int) bool {
	only := true
	eachFactor(shapeOf(set), 0, n, func(s factor, _, _ int) { only = only && isBox(s) })
	return only
}

// expand evaluates the functions at p, and returns the Hessian of the objective there.
func (s *standardForm) expand(p *primalDual) ([]float64, error) {
	if err := s.evaluate(p); err != nil {
		return nil, err
	}
	hessian := make([]float64, len(s.hessian.rows))
	return hessian, cmp.Or(s.differentiate(p), s.lagrangianHessian(hessian, p, 1, make([]float64, s.m)))
}

// chooseUnits gives each variable the unit max(1, |x|), unless its natural lengths all show that 1 means nothing to it.
func (s *standardForm) chooseUnits(x []float64) {
	shortest, longest := s.naturalLengths(x)
	for i, v := range x {
		size, width := math.Abs(v), s.box.Upper[i]-s.box.Lower[i]
		least, most := min(shortest[i], width), min(cmp.Or(longest[i], 1), width)
		switch {
		case width == 0:
			s.units[i] = 0
		case most < 1/oddLength:
			s.units[i] = powerOfTwoBelow(max(size, most))
		case size == 0 && least > oddLength && longest[i] > 0:
			s.units[i] = powerOfTwoBelow(least)
		default:
			s.units[i] = powerOfTwoBelow(max(size, 1))
		}
	}
}

// naturalLengths returns for each variable the range of the moves that change its own slope, or a
// constraint, by as much as all their terms amount to at x. The longest is 0 if x shows nothing.
func (s *standardForm) naturalLengths(x []float64) (shortest, longest []float64) {
	shortest, longest = slices.Repeat([]float64{math.Inf(1)}, s.n), make([]float64, s.n)
	p := s.newPoint()
	copy(p.w, x)
	hessian, err := s.expand(p)
	if err != nil { // The start may lie on a bound at which a slope is infinite.
		return shortest, longest
	}
	include := func(i int, terms, slope float64) {
		if length := math.Abs(terms / slope); isFinite(length) {
			shortest[i], longest[i] = min(shortest[i], length), max(longest[i], length)
		}
	}
	slopeTerms, constraintTerms := magnitudes(p.grad), magnitudes(p.c)
	s.hessian.addSymmetricMagnitudes(slopeTerms, hessian, p.w)
	s.jacobian.addMagnitudes(constraintTerms, p.jacobian, p.w)
	for k, i := range s.hessian.rows {
		if i == s.hessian.cols[k] {
			include(i, slopeTerms[i], hessian[k])
		}
	}
	for k, i := range s.derivatives.JacobianCols {
		include(i, constraintTerms[s.jacobian.rows[k]], p.jacobian[k])
	}
	return shortest, longest
}

// chooseScales scales the functions by their slopes at p. A slope may be small by chance, so a function
// is scaled up only as far as its curvature, or for a constraint its value, is small too.
func (s *standardForm) chooseScales(p *primalDual, hessian []float64) {
	scale := func(slope, other float64) float64 {
		if slope > greatestSlope {
			return powerOfTwoBelow(greatestSlope / slope)
		}
		if size := max(slope, other); leastSize < size && size < leastSlope {
			return powerOfTwoBelow(leastSlope / size)
		}
		return 1
	}
	// A few huge terms must not make the barrier swamp the rest.
	const outlier = 1e4
	curvatures := make([]float64, s.n)
	s.hessian.addSymmetricMagnitudes(curvatures, hessian, slices.Repeat([]float64{1}, s.n))
	var sizes []float64
	for i, curvature := range curvatures {
		if size := max(math.Abs(p.grad[i]), curvature); size > 0 {
			sizes = append(sizes, size)
		}
	}
	if slices.Sort(sizes); len(sizes) > 0 {
		most := outlier * sizes[(len(sizes)-1)/2]
		s.objectiveScale = scale(min(normInf(p.grad), most), min(normInf(curvatures), most))
	}
	slopes := make([]float64, s.m)
	for k, j := range s.derivatives.JacobianRows {
		slopes[j] = max(slopes[j], math.Abs(p.jacobian[k]))
	}
	for j, slope := range slopes {
		s.rowScale[j] = scale(slope, math.Abs(p.c[j]))
	}
}

func powerOfTwoBelow(v float64) float64 { return math.Ldexp(1, math.Ilogb(v)) }

func magnitudes(x []float64) []float64 {
	sizes := make([]float64, len(x))
	for i, v := range x {
		sizes[i] = math.Abs(v)
	}
	return sizes
}

// listBounds lists the finite bounds of w, those of the slacks last.
func (s *standardForm) listBounds() {
	for i, unit := range s.units {
		lower, upper := s.box.Lower[i]/unit, s.box.Upper[i]/unit
		if unit == 0 { // Bounds keep the idle entry in place.
			lower, upper = -1, 1
		}
		if isFinite(lower) {
			s.bounds = append(s.bounds, bound{i, 1, lower, !isFinite(upper)})
		}
		if isFinite(upper) {
			s.bounds = append(s.bounds, bound{i, -1, upper, !isFinite(lower)})
		}
	}
	for j := range s.slacks {
		s.bounds = append(s.bounds, bound{s.n + j, 1, 0, true})
	}
}

// placeInside sets p to x, with no slack, but moved off each bound by push, relative to its size or to the width of the box.
func (s *standardForm) placeInside(p *primalDual, x []float64, push float64) {
	clear(p.w)
	for i, unit := range s.units {
		if unit > 0 {
			p.w[i] = x[i] / unit
		}
	}
	ofVariables := s.bounds[:len(s.bounds)-s.slacks]
	for _, b := range ofVariables {
		i := b.variable
		if s.units[i] > 0 {
			least := push * min(max(1, math.Abs(b.at)), (s.box.Upper[i]-s.box.Lower[i])/s.units[i])
			if b.sign*(p.w[i]-b.at) < least {
				p.w[i] = b.at + b.sign*least
			}
		}
	}
	for k, b := range ofVariables {
		p.gap[k] = max(b.sign*(p.w[b.variable]-b.at), epsilon*epsilon)
	}
}

// evaluate sets x, the value, the gradient and c from w.
func (s *standardForm) evaluate(p *primalDual) error {
	for i, unit := range s.units {
		p.x[i] = min(max(unit*p.w[i], s.box.Lower[i]), s.box.Upper[i])
	}
	clear(p.grad)
	value, err := s.f(p.grad[:s.n], p.x)
	if err != nil {
		return err
	}
	p.value = s.objectiveScale * value
	for i, unit := range s.units {
		p.grad[i] *= s.objectiveScale * unit
	}
	err = s.constraints.values(p.c, p.x)
	for j, scale := range s.rowScale {
		if p.c[j] *= scale; j < s.slacks {
			p.c[j] += p.w[s.n+j]
		}
	}
	return err
}

// differentiate sets the Jacobian of c at a point that has been evaluated.
func (s *standardForm) differentiate(p *primalDual) error {
	if s.m == 0 {
		return nil
	}
	given := p.jacobian[:len(s.derivatives.JacobianRows)]
	clear(given)
	err := s.derivatives.Jacobian(given, p.x)
	for k := range given {
		given[k] *= s.rowScale[s.jacobian.rows[k]] * s.units[s.jacobian.cols[k]]
	}
	fill(p.jacobian[len(given):], 1)
	return constraintError(err, given)
}

// lagrangianHessian writes the Hessian of weight·φ + yᵀc at p.
func (s *standardForm) lagrangianHessian(dst []float64, p *primalDual, weight float64, y []float64) error {
	lambda := make([]float64, s.m)
	for j, scale := range s.rowScale {
		lambda[j] = scale * y[j]
	}
	clear(dst)
	err := s.derivatives.Hessian(dst, p.x, weight*s.objectiveScale, lambda)
	for k, i := range s.hessian.rows {
		dst[k] *= s.units[i] * s.units[s.hessian.cols[k]]
	}
	if err = finiteOr(err, dst); err != nil {
		return fmt.Errorf("the Hessian: %w", err)
	}
	return nil
}
