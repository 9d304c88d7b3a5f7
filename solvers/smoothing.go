package solvers

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// smoothing is the search of SparseNewton: a non-interior continuation method (Chen and Harker, 1993)
// on Robinson's normal map. It follows the zeros of
//
//	N(z) = T(Pₜ(z)) + D·(z − Pₜ(z))
//
// as t falls to 0, where D is a diagonal metric and Pₜ the projection onto the box with its corners
// rounded over a width t. Each step is a Levenberg–Marquardt step with a line search on ‖N‖, so it exists
// even where multipliers are not unique, as when two players have the same constraint. The iterate
// that is judged and reported is the exact projection of z.
type smoothing struct {
	*kkt
	system       *sparseSystem
	lower, upper []float64 // of w
	start        []float64

	point   *smoothedPoint
	width   float64 // t, in the units that make D the identity
	fall    float64 // the factor by which the width last fell
	damping float64
	atWidth int // steps since the width last fell
	paths   int // begun so far
}

// A smoothedPoint is z with Pₜ(z) and T there.
type smoothedPoint struct {
	*state
	z, slopes []float64 // the slopes are the derivatives of Pₜ
	residual  []float64 // N/√D
	norm      float64   // its root mean square
}

// firstWidths holds the width at which each path begins, relative to the residual at the start.
// In a game that is not monotone a path may end short of t = 0, and another is then tried.
var firstWidths = [...]float64{1, 0.03, 30, 0.001}

const (
	slowFall, fastFall = 0.3, 1e-3 // of the width, in one step
	leastPathDamping   = 1e-4      // relative to the residual: enough for a singular Jacobian, and no brake on a regular one
)

func newSmoothing(d *driver, game Game, x []float64) (*smoothing, error) {
	k, err := newKKT(d, game, x)
	if err != nil {
		return nil, err
	}
	s := &smoothing{kkt: k, start: slices.Clone(k.at.w)}
	eachFactor(k.joint, 0, k.n+k.m, func(f factor, from, to int) {
		if !isBox(f) {
			err = errors.New("solvers: SparseNewton needs a set that is a box")
			return
		}
		for i := range to - from {
			lower, upper := f.bounds(i)
			s.lower, s.upper = append(s.lower, lower), append(s.upper, upper)
		}
	})
	if err != nil {
		return nil, err
	}
	if s.system, err = newSparseSystem(game.Sparse, k.n, k.m); err != nil {
		return nil, err
	}
	k.slopes = make([]float64, k.m)
	if err := s.beginPath(); err != nil {
		return nil, startError(err)
	}
	return s, nil
}

// beginPath returns to the start, with the next of the first widths.
func (s *smoothing) beginPath() (err error) {
	copy(s.at.w, s.start)
	if err := s.evaluate(s.at); err != nil {
		return err
	}
	if s.system.update(s.at.w) != nil { // A curvature may be infinite on a bound, and the path keeps off those.
		clear(s.system.values)
	}
	s.system.equilibrate(s.kkt, s.at)
	s.system.measureSensitivities(s.kkt)
	s.measure()
	s.width = firstWidths[s.paths] * norm2(floats.DivTo(s.work, s.at.t, s.system.units[:len(s.work)])) / math.Sqrt(float64(len(s.work)))
	s.paths++
	s.fall, s.damping, s.atWidth, s.progress = slowFall, leastPathDamping, 0, newStallDetector(newtonIdleSteps)
	const narrowings = 12 // tenfold each, until the smoothed start lies where the game is defined
	for range narrowings {
		if s.point, err = s.pointAt(s.start); err == nil {
			return s.system.update(s.point.w)
		}
		s.width /= 10
	}
	return err
}

// smoothedExcess returns (√(v² + 4t²) − |v|)/2, by which the smoothed max(0, v) exceeds
// the exact one, and the magnitude of its derivative.
func smoothedExcess(v, t float64) (excess, slope float64) {
	if t == 0 || math.IsInf(v, 0) {
		return 0, 0
	}
	root := math.Hypot(v, 2*t)
	excess = 2 * t * (t / (root + math.Abs(v)))
	return excess, excess / root
}

func (s *smoothing) pointAt(z []float64) (*smoothedPoint, error) {
	p := &smoothedPoint{state: newState(s.n, s.m), z: z, slopes: make([]float64, len(z)), residual: make([]float64, len(z))}
	for i, v := range z {
		lower, upper, t := s.lower[i], s.upper[i], s.width/s.system.units[i]
		up, upSlope := smoothedExcess(v-lower, t)
		down, downSlope := smoothedExcess(v-upper, t)
		p.w[i] = min(max(min(max(v, lower), upper)+(up-down), lower), upper)
		if p.slopes[i] = math.Abs(upSlope - downSlope); lower < v && v < upper {
			p.slopes[i] = 1 - upSlope - downSlope
		}
	}
	if err := s.evaluate(p.state); err != nil {
		return nil, err
	}
	for i := range z {
		unit := s.system.units[i]
		p.residual[i] = p.t[i]/unit + unit*(z[i]-p.w[i])
	}
	p.norm = norm2(p.residual) / math.Sqrt(float64(len(z)))
	return p, nil
}

func (s *smoothing) step() error {
	err := s.followPath()
	failed := err != nil || s.stalled()
	if s.stuck = failed || s.distance < newtonRoundoff; s.solved() {
		return nil // Rounding may keep the residual of a large-scale game above the tolerance.
	}
	s.stuck = false
	switch {
	case !failed:
		return nil
	case s.paths < len(firstWidths) && s.driver.ctx.Err() == nil:
		return s.beginPath()
	}
	s.stuck = true
	return cmp.Or(err, errNoProgress)
}

// followPath takes one step, and narrows the width if the point is near the path or makes no way towards it.
func (s *smoothing) followPath() error {
	const (
		patience    = 12   // steps at one width
		nearlyExact = 0.01 // a step that leaves this share of the residual shows that the path is straight
	)
	before := s.point.norm
	if err := s.dampedStep(); err != nil {
		return err
	}
	if err := s.system.update(s.point.w); err != nil {
		return err
	}
	if s.atWidth++; s.point.norm <= s.width || s.atWidth > patience {
		if s.atWidth == 1 && s.point.norm <= nearlyExact*before {
			s.fall = max(fastFall, s.fall*slowFall)
		} else {
			s.fall = slowFall
		}
		if err := s.narrow(); err != nil {
			return err
		}
	}
	copy(s.at.w, s.point.z)
	if s.joint.project(s.at.w); s.evaluate(s.at) != nil { // The game may be undefined on a bound.
		copy(s.at.w, s.point.w)
		copy(s.at.t, s.point.t)
		copy(s.at.f, s.point.f)
	}
	s.system.measureSensitivities(s.kkt)
	s.measure()
	return nil
}

// narrow lowers the width and renews the metric, keeping D·(z − Pₜ(z)), which estimates the bounds' multipliers.
func (s *smoothing) narrow() error {
	z, old := slices.Clone(s.point.z), slices.Clone(s.weights)
	s.system.equilibrate(s.kkt, s.point.state)
	for i, w := range s.point.w {
		z[i] = w + (z[i]-w)*old[i]/s.weights[i]
	}
	s.width, s.atWidth = s.width*s.fall, 0
	p, err := s.pointAt(z)
	if err != nil {
		return err
	}
	s.point = p
	return s.system.update(p.w)
}

// dampedStep backtracks along the Levenberg–Marquardt direction. The damping rises after a short step, and falls after a full one.
func (s *smoothing) dampedStep() error {
	const (
		armijo               = 1e-4
		shortStep, leastStep = 0.1, 1e-6
		mostDamping          = 10
		leastShift           = 1e-10 // keeps the system regular at a solution
	)
	from := s.point
	magnitude := norm2(floats.MulTo(s.work, from.z, s.system.units[:len(s.work)])) / math.Sqrt(float64(len(s.work)))
	relative := from.norm / max(magnitude, from.norm, tiny)
	direction, err := s.system.direction(from.residual, from.slopes, max(leastShift, s.damping*math.Sqrt(relative)))
	if err != nil {
		return err
	}
	alpha := 1.0
	for ; alpha > leastStep; alpha /= 2 {
		p, err := s.pointAt(floats.AddScaledTo(make([]float64, len(direction)), from.z, alpha, direction))
		if err == nil && p.norm <= (1-armijo*alpha)*from.norm+newtonRoundoff*magnitude {
			s.point = p
			break
		}
	}
	if alpha < shortStep {
		s.damping = min(mostDamping, 10*s.damping)
	} else if alpha == 1 {
		s.damping = max(leastPathDamping, s.damping/10)
	}
	return s.driver.ctx.Err()
}
