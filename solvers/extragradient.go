package solvers

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/limit"
)

const (
	// Khobotov's rule bounds the step length t by the local Lipschitz constant L of the operator.
	maxStepTimesLipschitz = 0.9   // convergence needs tL < 1
	aimStepTimesLipschitz = 0.7   // leaves room for L to grow, so that few steps are rejected
	stepGrowth            = 1.2   // the most that t grows in one step
	firstStepLength       = 0.5   // the metric makes L about 1
	leastStepLength       = 1e-30 // halving gives up here

	// Each doubling of the penalty halves the step, so it starts low and doubles five times at most.
	firstGamePenalty = 2
	maxGamePenalty   = 64

	// extragradientIdleSteps is how long the search may go without progress. It is long, since the
	// residual of a first-order method does not fall steadily.
	extragradientIdleSteps = 2000
)

// extragradient is the first-order search for an equilibrium: the extragradient method of Korpelevich
// (1976), with the step rule of Khobotov (1987). It runs on the operator of the augmented Lagrangian,
//
//	A(x, ν) = (F + Jgᵀλ, (ν − λ)/c),   λ = max(0, ν + cg),
//
// in a diagonal metric D whose entries for the multipliers are 1/c. With w = (x, ν), and P the
// projection of x onto the set, a step is
//
//	w̄ = P(w − t·A(w)/D),   w ← P(w − t·A(w̄)/D).
//
// Each safeguard is switched on by a test of its own.
//
//   - Backtracking: t is halved until tL ≤ 0.9, where L = ‖(A(w̄) − A(w))/D‖/‖w̄ − w‖.
//   - Momentum: every momentumPeriod steps the iterate is extrapolated; see momentum.go.
//   - Cycling: if 250 steps neither lower the residual nor travel (see path.go), the penalty c doubles.
//     If it cannot, momentum is switched off.
//   - Kinks: if t falls below 1e-4, the penalty doubles and t is reset.
//   - Rescaling: D is measured again when the steps have doubled, when the penalty has changed, and
//     before a solution is accepted.
type extragradient struct {
	*kkt
	point, ahead []float64 // w and w̄
	field, next  []float64 // A/D at each
	length       float64   // t
	penalty      float64   // c, in units of ‖∂F/∂x‖/‖∇g‖²
	steps        int
	path         *path
	momentum     *momentum // nil once switched off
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
	k.progress = newStallDetector(extragradientIdleSteps)
	s := &extragradient{
		kkt: k, length: firstStepLength, penalty: firstGamePenalty,
		point: make([]float64, n), ahead: make([]float64, n), field: make([]float64, n), next: make([]float64, n),
	}
	copy(s.point, k.at.w)
	s.path, s.momentum = newPath(s.x()), newMomentum(s.point)
	if err := s.rescale(); err != nil {
		return nil, startError(err)
	}
	return s, nil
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
	err := s.setLagrangianGradient(st, st.w[s.n:])
	floats.DivTo(dst[:s.n], st.t[:s.n], s.weights[:s.n])
	// The rounding errors of a huge player would hide the others from the step rule.
	for i := 0; i < s.n && s.badlyScaled; i++ {
		if s.scaling.atRoundoff(i, st.t[i]) {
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
	err := s.takeStep()
	if s.steps++; err == nil && s.steps%momentumPeriod == 0 {
		s.applyMomentum()
	}
	penaltyRaised := s.stopCycling() || s.leaveKink()
	// Scales change as the iterates travel, so measure them again at doubling intervals.
	doubled := isPowerOfTwo(s.steps)
	if doubled {
		s.progress.bestResidual = math.Inf(1) // Distances in different metrics do not compare.
	}
	if err == nil && (doubled || penaltyRaised || s.solved()) {
		err = s.rescale()
	}
	if s.stuck = err != nil || s.stalled(); s.stuck {
		s.measureSensitivities(s.constraintValues()) // The verdict must not rest on those of an earlier point.
		return cmp.Or(err, errNoProgress)
	}
	return nil
}

func (s *extragradient) applyMomentum() {
	if s.momentum == nil || s.solved() {
		return
	}
	if s.moveTo(s.momentum.extrapolate(s.point, s.weights, s.joint)) != nil {
		s.momentum = newMomentum(s.point) // The game is undefined there.
	}
}

// raisePenalty doubles the penalty, and reports whether it could.
func (s *extragradient) raisePenalty() bool {
	if s.m == 0 || s.penalty >= maxGamePenalty {
		return false
	}
	s.penalty *= 2
	return true
}

// stopCycling acts if the iterates have lately neither lowered the residual nor travelled. Where a game
// is not monotone, they cycle around a constraint whose penalty is too low. If a higher one does not
// help, momentum is switched off. It reports whether the penalty changed.
func (s *extragradient) stopCycling() bool {
	const window = 250 // steps: enough for many periods of momentum
	if s.path.extend(s.x()); s.steps%window != 0 {
		return false
	}
	switch travelled := s.path.travelled(); {
	case s.progress.idle < window-1: // The residual has fallen within the window.
	case travelled:
		s.progress.bestResidual = math.Inf(1)
	case s.raisePenalty():
		return true
	default:
		s.momentum = nil
	}
	return false
}

// leaveKink raises the penalty if the step has collapsed, and reports whether it did. Under
// a low penalty a slack constraint still acts, and can pin the iterates to a kink deep
// inside it, such as that of ‖x − y‖ ≤ ρ at x = y.
func (s *extragradient) leaveKink() bool {
	const (
		collapsed = 1e-4 // far below the length near 1 that the metric gives a smooth game
		resumed   = 0.1  // a cautious length to go on with
	)
	if s.length >= collapsed || !s.raisePenalty() {
		return false
	}
	s.length = resumed
	return true
}

// takeStep takes an extragradient step, shortened until the operator changes little along it.
func (s *extragradient) takeStep() (failure error) {
	for ; s.length > leastStepLength; s.length /= 2 {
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
		if s.length*lipschitz > maxStepTimesLipschitz {
			continue
		}
		s.stepAlong(s.next)
		if failure = s.moveTo(s.ahead); failure == nil {
			s.length = min(stepGrowth*s.length, aimStepTimesLipschitz/lipschitz)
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
