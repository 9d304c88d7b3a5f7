package game

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

// The smoothing of the constraints, as factors of play.Solver.Widths.
const (
	wideSmoothing   = 1.0  // lets the leader feel its way off a constraint that holds against small payments
	narrowSmoothing = 1e-2 // keeps a run near a start that is good already
	leastSmoothing  = 1e-4 // leaves an error in J of about its square, after extrapolation
	smoothingRatio  = 0.1  // of each stage to the last
)

// The defaults of a leader's solve. J comes from an inner solve, and is less precise than a formula.
const (
	leaderTolerance  = 1e-6
	leaderIterations = 3000
)

// maxGrowth is the most by which one step may multiply the payments, beyond those that move an agent by the radius.
const maxGrowth = 4

// A run maximises J from one start, by stages of ever less smoothing.
type run struct {
	*search
	index, steps, limit int
	best                *candidate // among the ends of its stages
	earlier             *candidate // the best before the last stage
}

// run returns the best point that is reached from u, with a first stage of the given smoothing.
func (s *search) run(index int, u []float64, factor float64) (*candidate, error) {
	r := &run{search: s, index: index, limit: cmp.Or(s.settings.MaxIterations, leaderIterations)}
	var last *solvers.Result
	var shortfall, failure error
	for exact := false; ; {
		smoothing := factor
		if exact {
			smoothing = 0
		}
		reached, err := r.stage(u, smoothing)
		if reached == nil {
			failure = err
			break
		}
		previous := last
		last, shortfall, u, r.earlier = reached, err, reached.X, r.best
		failure = r.consider(u)
		metKink := exact && reached.Status == solvers.Stalled && !errors.Is(err, errAtJump) && !isLeast(factor)
		if exact && !metKink || reached.Status == solvers.Diverged || r.steps >= r.limit || s.ctx.Err() != nil {
			break
		}
		if exact = !exact && !r.feelsSmoothing(u, factor); exact {
			continue
		}
		if previous != nil && err == nil && factor <= narrowSmoothing*2 {
			u = r.extrapolate(u, previous.X, isLeast(factor))
		}
		if isLeast(factor) {
			break
		}
		factor *= smoothingRatio
	}
	if last != nil {
		shortfall = r.conclude(last, u, shortfall)
	}
	if r.best == nil {
		return nil, failure
	}
	c := r.best
	c.Status, c.Residual, c.Start, c.Iterations, c.err = last.Status, last.Residual, index, r.steps, shortfall
	return c, nil
}

// feelsSmoothing reports whether a factor of smoothing changes any constraint at u.
func (r *run) feelsSmoothing(u []float64, factor float64) bool {
	_, felt, _ := r.smoothed(nil, r.splitting.payments(u), r.solver.Widths(factor))
	return felt
}

// extrapolate predicts, from the solutions of two stages, that of the next or, if toZero, that with no
// smoothing. Near a kink the solution is linear in the smoothing.
func (r *run) extrapolate(u, previous []float64, toZero bool) []float64 {
	share := smoothingRatio
	if toZero {
		share /= 1 - smoothingRatio
	}
	next := slices.Clone(u)
	floats.AddScaled(next, share, floats.SubTo(make([]float64, len(u)), u, previous))
	if r.set.Project(next) != nil {
		return u
	}
	return next
}

func isLeast(factor float64) bool { return factor < 2*leastSmoothing }

// conclude considers the run's final point u, and returns why the run has not converged, if it has not.
// Play may tip one way under smoothing and the other way without, and then slightly smaller payments tip it back.
func (r *run) conclude(last *solvers.Result, u []float64, shortfall error) error {
	if r.ctx.Err() != nil {
		return shortfall
	}
	if !slices.Equal(u, last.X) {
		_ = r.consider(u) // the last iterate stands if this fails
	}
	const agreement = 1e-5 // relative: the most by which the least smoothing changes J, with a margin
	promised, margin := -last.Value, agreement*math.Abs(last.Value)
	if shortfall == nil && r.best != nil && r.best == r.earlier && r.best.Value > promised+margin {
		last.Status = solvers.Stalled
		return fmt.Errorf("%w: the best payments were passed on the way to a lower maximum: solve again from them", solvers.ErrNotConverged)
	}
	kept := func() bool { return r.best != nil && r.best.Value >= promised-margin }
	if kept() || shortfall == nil && r.best != nil && r.sameBranch(last.X) {
		return shortfall
	}
	for shrink := 1e-4; shrink < 1 && !kept(); shrink *= 10 {
		smaller := floats.ScaleTo(make([]float64, len(u)), 1-shrink, u)
		if r.set.Project(smaller) == nil {
			_ = r.consider(smaller)
		}
	}
	if shortfall == nil {
		last.Status, shortfall = solvers.Stalled, errAtJump
	}
	return shortfall
}

// sameBranch reports whether play reaches the same equilibrium at u under the least smoothing as under none.
func (r *run) sameBranch(u []float64) bool {
	payments := r.splitting.payments(u)
	smoothed, errSmoothed := r.follow(r.ctx, payments, r.solver.Widths(leastSmoothing))
	exact, err := r.follow(r.ctx, payments, nil)
	const near = 100 * leastSmoothing // of the radius
	return cmp.Or(err, errSmoothed) == nil && floats.Distance(smoothed.X, exact.X, math.Inf(1)) <= near*r.Game.Stage.Radius
}

var errAtJump = fmt.Errorf("%w: the value jumps next to the best payments, where play tips towards another equilibrium; "+
	"they are valid, and more --starts may find better", solvers.ErrNotConverged)

// consider keeps u if J itself is no lower there than at the run's best. It goes on for a moment after
// an interruption, since the run would otherwise be lost.
func (r *run) consider(u []float64) error {
	const grace = 2 * time.Second
	ctx := r.ctx
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
	}
	c, err := r.candidate(ctx, u)
	if err == nil && (r.best == nil || !r.best.beats(c)) {
		r.best = c
	}
	return err
}

// smoothed returns J under smoothed constraints, and whether any of them feels the smoothing. It writes the
// gradient unless grad is nil.
func (r *reaction) smoothed(grad, payments, widths []float64) (value float64, felt bool, err error) {
	at, err := r.follow(r.ctx, payments, widths)
	if err != nil {
		return 0, false, err
	}
	if grad == nil {
		grad = make([]float64, len(payments))
	}
	value, err = r.chain(grad, at, func(inX []float64) (through []float64, err error) {
		through, felt, err = r.solver.Pullback(at.Point, widths, inX)
		return through, err
	})
	return value, felt, err
}

// loss returns −J as a function of the search's variables, under a factor of smoothing or, if that is zero, none.
func (s *search) loss(factor float64) solvers.Objective {
	widths := s.solver.Widths(factor)
	return s.splitting.loss(along(s.route, func(grad, payments []float64) (float64, error) {
		s.evaluations++
		if factor > 0 {
			value, _, err := s.smoothed(grad, payments, widths)
			return value, err
		}
		at, err := s.follow(s.ctx, payments, nil)
		if err != nil {
			return 0, err
		}
		return s.value(grad, at)
	}), s.Cost.L1)
}

// stage minimises the loss from u. It judges the end itself, since the solver's test of convergence takes
// the curvature by differences, which a direction that constraints absorb and a jump both mislead.
func (r *run) stage(u []float64, factor float64) (*solvers.Result, error) {
	tolerance := cmp.Or(r.settings.Tolerance, leaderTolerance)
	settings := solvers.Settings{Set: r.set, Method: r.settings.Method, MaxIterations: r.limit - r.steps}
	if !isLeast(factor) { // the stage only guides the next
		const looseness, guidingSteps = 1e-2, 300
		tolerance, settings.MaxIterations = max(tolerance, looseness*factor), min(settings.MaxIterations, guidingSteps)
	}
	largest := floats.Norm(u, math.Inf(1))
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	watch := &stallWatch{residual: math.Inf(1), least: math.Inf(1), patience: smoothPatience}
	if factor == 0 {
		watch.patience = kinkPatience
	}
	settings.Tolerance, settings.Progress = tolerance, func(p solvers.Progress) {
		largest = floats.Norm(p.X, math.Inf(1))
		if watch.step(p); p.Residual <= tolerance*min(1, r.scale) || largest > r.ceiling {
			stop()
		}
		// A stage begins where the last one ended.
		if r.settings.Progress != nil && (p.Iteration > 0 || r.steps == 0) {
			p.Start, p.Iteration, p.X, p.Value = r.index, r.steps+p.Iteration, r.splitting.payments(p.X), -p.Value
			r.settings.Progress(p)
		}
	}
	loss := r.loss(factor)
	result, err := solvers.Minimize(ctx, func(grad, u []float64) (float64, error) {
		// Along a direction that constraints absorb, a quasi-Newton step has no natural length.
		if floats.Norm(u, math.Inf(1)) > maxGrowth*(largest+r.force) {
			return 0, errors.New("the step is too long")
		}
		value, err := loss(grad, u)
		if watch.evaluated(u, grad, value, err); watch.stalled() && r.settings.Method == nil {
			stop()
		}
		return value, err
	}, u, &settings)
	if result == nil {
		return nil, err
	}
	r.steps += result.Iterations
	// A smoothed kink is so sharp that the last steps gain less than the rounding in J.
	const roundingAllowance = 100
	switch limited := result.Status == solvers.IterationLimit; {
	case r.ctx.Err() != nil, result.Status == solvers.Diverged:
	case largest > r.ceiling:
		result.Status = solvers.Diverged
		err = fmt.Errorf("%w: the value grows without bound with the payments: give them a cost, a budget or bounds", solvers.ErrNotConverged)
	case result.Residual <= tolerance*min(1, r.scale) || result.Residual <= tolerance && result.Status == solvers.Converged,
		!limited && !watch.jumped && result.Residual <= roundingAllowance*tolerance*r.scale:
		result.Status, err = solvers.Converged, nil
	case !limited:
		result.Status, err = solvers.Stalled, watch.diagnosis(result.Residual)
		if watch.least < result.Value { // from a search that found no step to accept
			result.X, result.Value = watch.lowest, watch.least
		}
	}
	return result, err
}
