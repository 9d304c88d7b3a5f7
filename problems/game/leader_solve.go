package game

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

// A Design is the result of a leader's solve. Its X holds the payments, and its Value is J. Its Optima
// come highest first.
type Design struct {
	solvers.Result
	Outcome *Outcome

	// Planner has the best welfare that was found. If there is none, NoPlanner says why.
	Planner   *Planner
	NoPlanner error
}

// GapClosed returns the share of the gap between the unpaid welfare and the planner's that the payments
// close. It reports false if there is no planner, or no gap beyond the error of the solves.
func (d *Design) GapClosed() (share float64, ok bool) {
	if d.Planner == nil {
		return 0, false
	}
	unpaid := d.Outcome.UnpaidWelfare
	gap := d.Planner.Welfare - unpaid
	if gap <= sameValue*max(math.Abs(unpaid), math.Abs(d.Planner.Welfare)) {
		return 0, false
	}
	return (d.Outcome.Welfare - unpaid) / gap, true
}

// These are relative differences between two values.
const (
	sameValue   = 1e-9 // the error of the inner solves explains it
	sameOptimum = 1e-7 // two runs that end on the same kinks differ by less
)

// unbounded is the growth in the payments past which J is taken to have no maximum.
const unbounded = 1e8

// DefaultStarts returns the number of starts that Solve takes by default: the given one and, if the leader
// maximises the welfare, Pigou's payments at the planner's actions. Further starts are random.
func (l *Leader) DefaultStarts() int {
	if l.Objective == nil {
		return 2
	}
	return 1
}

// Solve maximises J from start, or from the payments' own starts if that is nil, within their bounds and
// the budget. Of the settings it takes Method, Tolerance (10⁻⁶), MaxIterations (3,000), Progress, Starts, Seed and Distribute.
//
// The best payments often just bring a constraint to bear, where J has a kink, and J is level while a constraint
// holds the agents still. So a run first solves a few problems whose constraints are ever less smoothed. If that
// leaves it clear of all kinks, it goes on with J itself and the route's gradient. Otherwise it extrapolates to no
// smoothing, and its residual and status are those of the last smoothed problem. The Value is always J itself.
// A run that ends against a jump of J has the status Stalled.
//
// A solve that is interrupted or does not converge returns its best point with the error, provided that the
// equilibrium at its start was found.
func (l *Leader) Solve(ctx context.Context, start []float64, route Route, settings *solvers.Settings) (*Design, error) {
	r, err := l.react(ctx, route)
	if err != nil {
		return nil, err
	}
	s := &search{reaction: r, splitting: r.splitting(), settings: *cmp.Or(settings, new(solvers.Settings))}
	if s.settings.Starts < 0 || s.settings.MaxIterations < 0 || !(s.settings.Tolerance >= 0) {
		return nil, errors.New("the starts, the iterations and the tolerance of a solve must not be negative")
	}
	if start == nil {
		start = l.Start()
	}
	if len(start) != len(r.payments) {
		return nil, fmt.Errorf("the leader has %d payments, but was given %d", len(r.payments), len(start))
	}
	first, err := s.variables(start)
	if err != nil {
		return nil, err
	}
	given, err := s.candidate(ctx, first)
	if err != nil {
		return nil, err
	}
	s.force = slices.Max(r.solver.Forces())
	s.ceiling = unbounded * (s.force + floats.Norm(first, math.Inf(1)))
	const level = 1e-6 // of J, stands in for the slope if the start is stationary
	s.scale = max(s.scale, level*math.Abs(given.Value)/s.force)
	planner, noPlanner := l.Game.plan(ctx, r.unpaid.X)
	best, err := s.runAll(given, first, planner)
	if best == nil {
		return nil, err
	}
	d := &Design{Result: best.Result, Outcome: best.outcome, Planner: planner, NoPlanner: noPlanner}
	d.Evaluations = s.evaluations
	if planner != nil {
		d.replan(ctx, l.Game)
	}
	if ctx.Err() != nil {
		d.Status, err = solvers.Canceled, fmt.Errorf("stopped after %d evaluations: %w", s.evaluations, ctx.Err())
	}
	return d, err
}

// replan climbs the welfare from the paid equilibrium too, which may lie on a higher hill than the unpaid one.
func (d *Design) replan(ctx context.Context, g *Game) {
	paid := &Planner{Actions: d.Outcome.Actions, Welfare: d.Outcome.Welfare, Global: d.Planner.Global}
	if !paid.Global {
		second, err := g.plan(ctx, paid.Actions)
		switch {
		case err == nil && second.Welfare > d.Planner.Welfare:
			d.Planner = second
		case err != nil && paid.Welfare-d.Planner.Welfare > sameValue*math.Abs(paid.Welfare):
			d.Planner, d.NoPlanner = nil, err
			return
		}
	}
	if paid.Welfare > d.Planner.Welfare {
		d.Planner = paid
	}
}

// A search is one call of Solve.
type search struct {
	*reaction
	splitting
	settings    solvers.Settings
	evaluations int
	scale       float64 // the largest gradientScale at the start and at any candidate of this run
	force       float64 // the payment that moves the stiffest agent by about the radius
	ceiling     float64 // on the payments, past which the solve has diverged
}

// A candidate is a point of a search, at which J itself has been evaluated and the equilibrium certified.
type candidate struct {
	solvers.Result
	outcome *Outcome
	err     error // why the run that ended here has not converged
}

func (s *search) candidate(ctx context.Context, u []float64) (*candidate, error) {
	s.evaluations++
	at, err := s.follow(ctx, s.splitting.payments(u), nil)
	if err != nil {
		return nil, err
	}
	outcome, err := s.describe(at)
	if err != nil {
		return nil, err
	}
	scale, err := s.gradientScale(at)
	s.scale = max(s.scale, scale)
	return &candidate{Result: solvers.Result{X: at.payments, Value: outcome.Value}, outcome: outcome}, err
}

// beats reports whether c is higher than another or, being as high, has converged where that has not.
func (c *candidate) beats(other *candidate) bool {
	if math.Abs(c.Value-other.Value) > sameValue*math.Abs(other.Value) {
		return c.Value > other.Value
	}
	return c.err == nil && other.err != nil
}

// undercuts reports whether c has converged to the optimum of another, with payments of under half the size.
func (c *candidate) undercuts(other *candidate) bool {
	return c.err == nil && c.Value >= other.Value-sameOptimum*math.Abs(other.Value) && floats.Norm(c.X, 1) < floats.Norm(other.X, 1)/2
}

// runAll returns the best of all runs, with its error. given is the candidate at the first start.
func (s *search) runAll(given *candidate, first []float64, planner *Planner) (*candidate, error) {
	best := given
	best.Status, best.Residual = solvers.Stalled, math.Inf(1)
	best.err = fmt.Errorf("%w: no run ended as high as the start", solvers.ErrNotConverged)
	var optima []solvers.Optimum
	starts, scale, evaluations := cmp.Or(s.settings.Starts, s.DefaultStarts()), s.scale, s.evaluations
	for index, run := range s.settings.Distribute.Runs(s.ctx, starts, func(index int) solvers.Run {
		s.scale, s.evaluations = scale, 0 // so that no run depends on another
		return s.runFrom(index, given, first, planner)
	}) {
		evaluations += run.Evaluations
		if run.Result == nil && index == 0 && s.ctx.Err() == nil {
			return nil, run.Err
		}
		if run.Result == nil {
			continue // the restart fell where there is no equilibrium
		}
		c := &candidate{*run.Result, run.Details.(*Outcome), run.Err}
		if c.err == nil {
			optima = tally(optima, c)
		}
		if c.beats(best) && !best.undercuts(c) || c.undercuts(best) || best == given && c.Value >= given.Value {
			best = c
		}
	}
	s.evaluations = evaluations
	if given.Value >= best.Value { // the runs came back to the start, to within their tolerance
		best.X, best.Value, best.outcome = given.X, given.Value, given.outcome
	}
	if starts > 1 {
		slices.SortStableFunc(optima, func(a, b solvers.Optimum) int { return cmp.Compare(b.Value, a.Value) })
		best.Optima = optima
	}
	return best, best.err
}

// runFrom makes the run of one start.
func (s *search) runFrom(index int, given *candidate, first []float64, planner *Planner) solvers.Run {
	var c *candidate
	var err error
	if index > 0 {
		c, err = s.restart(index, planner)
	} else if c, err = s.run(index, first, wideSmoothing); (c == nil || given.beats(c)) && s.ctx.Err() == nil {
		c, err = s.run(index, first, narrowSmoothing) // the wide smoothing has misled it
	}
	if c == nil {
		return solvers.Run{Err: err, Evaluations: s.evaluations}
	}
	return solvers.Run{Result: &c.Result, Err: c.err, Evaluations: s.evaluations, Details: c.outcome}
}

// tally counts a run towards the optimum of its value. Payments that differ only in what a constraint absorbs are one optimum.
func tally(optima []solvers.Optimum, c *candidate) []solvers.Optimum {
	for k, o := range optima {
		if math.Abs(o.Value-c.Value) <= sameOptimum*math.Abs(o.Value) {
			if optima[k].Runs++; c.Value > o.Value {
				optima[k].X, optima[k].Value = c.X, c.Value
			}
			return optima
		}
	}
	return append(optima, solvers.Optimum{X: c.X, Value: c.Value, Runs: 1})
}

// restart makes a run from Pigou's payments if it is the second and they apply, and otherwise from random ones.
func (s *search) restart(index int, planner *Planner) (_ *candidate, err error) {
	rng := rand.New(rand.NewPCG(s.settings.Seed, 1))
	for range (index - 1) * len(s.reaction.payments) {
		rng.NormFloat64() // the draws of the earlier restarts
	}
	start, forces := make([]float64, len(s.reaction.payments)), s.solver.Forces()
	for k, p := range s.reaction.payments {
		const spread = 0.25 // of the payment that would move the agent by the radius
		start[k] = p.Start + spread*forces[p.Agents[0]]*rng.NormFloat64()
	}
	if index == 1 && s.Objective == nil && planner != nil {
		if start, err = s.pigou(planner.Actions); err != nil {
			return nil, err
		}
	}
	u, err := s.variables(start)
	if err != nil {
		return nil, err
	}
	return s.run(index, u, narrowSmoothing)
}
