package solvers

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/limit"
)

// extragradient is the first-order search for an equilibrium: Korpelevich's method,
// with Khobotov's step rule, on the operator of the augmented Lagrangian
//
//	A(x, ν) = (F + Jgᵀλ, (ν − λ)/c),   λ = max(0, ν + cg),
//
// in the metric D, whose entries for the multipliers are 1/c. Where the iterates
// crawl in one direction, it gathers momentum.
type extragradient struct {
	*kkt
	point, ahead []float64 // (x, ν), and the extrapolated point
	field, next  []float64 // A/D at each
	length       float64
	penalty      float64 // c, in units of the stiffness over ‖∇g‖²
	steps        int
	trail        *trail
	inertia      *inertia // nil once given up
}

func newExtragradient(d *driver, game Game, x []float64) (*extragradient, error) {
	const vectors = 28 // of the length of (x, ν)
	if err := limit.CheckMemory("solvers: Extragradient", 8*vectors*float64(len(x)+game.Constraints.count())); err != nil {
		return nil, err
	}
	k, err := newKKT(d, game, x)
	if err != nil {
		return nil, err
	}
	n := k.n + k.m
	k.progress = newPatience(2000)
	s := &extragradient{
		kkt: k, length: 0.5, penalty: 2,
		point: make([]float64, n), ahead: make([]float64, n), field: make([]float64, n), next: make([]float64, n),
	}
	copy(s.point, k.at.w)
	s.trail, s.inertia = newTrail(s.x()), newInertia(s.point)
	if err := s.rescale(); err != nil {
		return nil, startError(err)
	}
	return s, nil
}

// rescale chooses the metric from random differences around the iterate.
func (s *extragradient) rescale() error {
	x, constraints := s.x(), s.game.Constraints
	g := s.constraintValues()
	metric := s.gauge.metricIfBadlyScaled(s.forces, x, s.at.t[:s.n])
	s.badlyScaled = metric != nil
	s.measureSensitivities(g)
	s.measureStiffness()
	fill(s.weights, s.stiffness)
	s.slopes = constraints.slopes(s.set, x, g)
	slopes, stiffness := s.slopes, s.stiffness
	if s.badlyScaled {
		copy(s.weights, metric)
		slopes, stiffness = constraints.slopesIn(metric, s.set, x, g, s.gauge.sizes), 1
	}
	for j, slope := range slopes {
		s.weights[s.n+j] = slope * slope / (s.penalty * stiffness)
		// A far start winds the multipliers up, and on a slack constraint they unwind only linearly.
		if slack := -g[j]; slack > 0.1*s.slopes[j]*size(x) && !constraints.isEquality(j) {
			s.point[s.n+j] = 0
		}
	}
	return s.moveTo(s.point)
}

func (s *extragradient) constraintValues() []float64 {
	return floats.ScaleTo(make([]float64, s.m), -1, s.at.t[s.n:])
}

// forces writes F + Jgᵀλ at x, with the iterate's multipliers.
func (s *extragradient) forces(dst, x []float64) error {
	copy(s.trial.w, s.at.w)
	copy(s.trial.w, x)
	err := s.evaluate(s.trial)
	copy(dst, s.trial.t)
	return err
}

// measureSensitivities probes the gauge around the iterate, where the constraints have the values g.
func (s *extragradient) measureSensitivities(g []float64) {
	s.gauge.shareUnits(!s.badlyScaled)
	sizes := s.gauge.resize(s.x(), s.stuck)
	clear(s.gauge.sensitivity)
	for range maxProbes {
		s.gauge.probe(s.forces, s.x(), s.at.t[:s.n])
	}
	s.countForces()
	s.variations = s.game.Constraints.variations(s.set, s.x(), g, sizes)
}

func (s *extragradient) measureStiffness() {
	const probes = 4
	x, near, length := s.x(), s.trial.w[:s.n], size(s.x())
	stiffness := 0.0
	for range probes {
		advance(near, s.set, x, 1e-4*length, randomDirection(s.rng, s.n))
		copy(s.trial.w[s.n:], s.at.w[s.n:])
		if moved := distance2(near, x); moved > 0 && s.evaluate(s.trial) == nil {
			stiffness = max(stiffness, distance2(s.trial.t[:s.n], s.at.t[:s.n])/moved)
		}
	}
	if force := normInf(s.at.f) / length; stiffness < 1e-6*force {
		stiffness = force
	}
	s.stiffness = cmp.Or(stiffness, 1)
}

// operator sets st to the state (x, λ) of the point (x, ν), and dst to A/D there.
func (s *extragradient) operator(dst []float64, st *state, point []float64) error {
	copy(st.w, point)
	if err := s.evaluatePrimal(st); err != nil {
		return err
	}
	for j := s.n; j < len(point); j++ {
		st.w[j] = s.game.Constraints.positivePart(j-s.n, point[j]-st.t[j]/s.weights[j])
		dst[j] = point[j] - st.w[j]
	}
	err := s.addForces(st, st.w[s.n:])
	floats.DivTo(dst[:s.n], st.t[:s.n], s.weights[:s.n])
	// The rounding errors of a huge player would hide the others from the step rule.
	for i := 0; i < s.n && s.badlyScaled; i++ {
		if s.gauge.atRoundoff(i, st.t[i]) {
			dst[i] = 0
		}
	}
	return finiteOr(err, dst)
}

// moveTo makes point the iterate, if the game is defined there.
func (s *extragradient) moveTo(point []float64) error {
	if err := s.operator(s.next, s.trial, point); err != nil {
		return err
	}
	copy(s.point, point)
	s.at, s.trial, s.field, s.next = s.trial, s.at, s.next, s.field
	s.measure()
	return nil
}

func (s *extragradient) step() error {
	err := s.extrapolate()
	if s.steps++; err == nil && s.steps%stride == 0 {
		s.leap()
	}
	stiffened := s.stopCircling() || s.leaveKink()
	// Scales change as the iterates travel, so measure them again at doubling intervals.
	doubled := s.steps&(s.steps-1) == 0
	if doubled {
		s.progress.record = math.Inf(1) // Distances in different metrics do not compare.
	}
	if err == nil && (doubled || stiffened || s.solved()) {
		err = s.rescale()
	}
	if s.stuck = err != nil || s.exhausted(); s.stuck {
		s.measureSensitivities(s.constraintValues()) // The verdict must not rest on those of an earlier point.
		return cmp.Or(err, errNoProgress)
	}
	return nil
}

func (s *extragradient) leap() {
	if s.inertia != nil && !s.solved() && s.moveTo(s.inertia.leap(s.point, s.weights, s.joint)) != nil {
		s.inertia = newInertia(s.point) // The game is undefined there.
	}
}

// stiffen doubles the penalty, and reports whether it could. Each doubling halves the step.
func (s *extragradient) stiffen() bool {
	if s.m == 0 || s.penalty >= 64 {
		return false
	}
	s.penalty *= 2
	return true
}

// stopCircling acts if the iterates have lately neither closed in nor gone anywhere. Where a
// game is not monotone, they circle a constraint whose penalty is too soft. If a stiffer one
// does not help, momentum is given up. It reports whether the penalty changed.
func (s *extragradient) stopCircling() bool {
	const window = 250
	if s.trail.extend(s.x()); s.steps%window != 0 {
		return false
	}
	switch travelled := s.trail.travelled(); {
	case s.progress.idle < window-1:
	case travelled:
		s.progress.record = math.Inf(1)
	case s.stiffen():
		return true
	default:
		s.inertia = nil
	}
	return false
}

// leaveKink stiffens the penalty if the step has collapsed, and reports whether it did. Under
// a soft penalty a slack constraint still pulls, and can pin the iterates to a kink deep
// inside it, such as that of ‖x − y‖ ≤ ρ at x = y.
func (s *extragradient) leaveKink() bool {
	if s.length >= 1e-4 || !s.stiffen() {
		return false
	}
	s.length = 0.1
	return true
}

// extrapolate takes a step, shortened until the operator changes little along it.
func (s *extragradient) extrapolate() (failure error) {
	for ; s.length > 1e-30; s.length /= 2 {
		s.stepAlong(s.field)
		if failure = s.operator(s.next, s.trial, s.ahead); failure != nil {
			continue
		}
		moved, changed := s.separation(s.ahead, s.point), s.separation(s.next, s.field)
		if moved == 0 {
			break
		}
		lipschitz := changed / moved
		if s.badlyScaled {
			// In the metric, a huge player hides a step that is too long for the others.
			lipschitz = max(lipschitz, s.relativeSeparation(s.next, s.field)/s.relativeSeparation(s.ahead, s.point))
		}
		if s.length*lipschitz > 0.9 {
			continue
		}
		s.stepAlong(s.next)
		if failure = s.moveTo(s.ahead); failure == nil {
			s.length = min(1.2*s.length, 0.7/lipschitz)
			return nil
		}
	}
	return cmp.Or(failure, errNoProgress)
}

// stepAlong sets ahead to the projected step from the iterate against the field.
func (s *extragradient) stepAlong(field []float64) {
	floats.AddScaledTo(s.ahead, s.point, -s.length, field)
	s.set.project(s.ahead[:s.n])
}

// separation returns the distance between a and b in the metric D.
func (s *extragradient) separation(a, b []float64) float64 {
	sum := 0.0
	for i, w := range s.weights {
		sum += w * (a[i] - b[i]) * (a[i] - b[i])
	}
	return math.Sqrt(sum)
}

// relativeSeparation returns the distance between a and b with each entry in its own
// units: the step that the field would take if every variable were off by its size.
func (s *extragradient) relativeSeparation(a, b []float64) float64 {
	sum := leastSize
	for i, w := range s.weights {
		var unit float64
		if i < s.n {
			unit = max(s.gauge.sensitivity[i]/w, s.gauge.sizes[i])
		} else {
			unit = s.variations[i-s.n] / w
		}
		if unit > leastSize {
			d := (a[i] - b[i]) / unit
			sum += d * d
		}
	}
	return math.Sqrt(sum)
}
