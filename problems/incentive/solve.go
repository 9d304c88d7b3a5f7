package incentive

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/gradus-go/gradus/solvers"
)

// flat is the residual that counts as zero, unless the settings give a Tolerance.
const flat = 1e-9

// These are mixed into the seed, so that no sample serves twice.
const (
	restartSeed = 0x165667b19e3779f9
	rankingSeed = 0x9e3779b97f4a7c15
	finalSeed   = 0xc2b2ae3d27d4eb4f
)

// Solve minimises J from start, or from the payments' own starts if that is nil, within their caps and
// the budget. It sets the settings' Set and Sampled itself, and gives Starts, Restart and Score their
// defaults. A sampled solve ranks its runs on one fresh sample, and takes its Value from another.
//
// As with solvers.Minimize, a solve that does not converge returns its best point with its error.
func (p *Problem) Solve(ctx context.Context, start []float64, route Route, settings *solvers.Settings) (*solvers.Result, error) {
	m, err := newModel(p)
	if err != nil {
		return nil, err
	}
	if start == nil {
		start = m.Start()
	}
	if err := m.checkPoint(start); err != nil {
		return nil, err
	}
	s := *cmp.Or(settings, &solvers.Settings{})
	f, err := m.objective(route, s.Seed)
	if err != nil {
		return nil, err
	}
	score, err := m.keyed(Autodiff)
	if err != nil {
		return nil, err
	}
	s.Set, s.Sampled, s.Starts = m.feasible(), m.Samples > 0, cmp.Or(s.Starts, p.DefaultStarts())
	restarts := m.newRestarter(score, s.Starts, s.Seed^restartSeed)
	if s.Restart == nil {
		s.Restart = func(x []float64, best float64) { restarts.restart(ctx, x, best) }
	}
	if s.Sampled && s.Score == nil {
		s.Score = func(x []float64) (float64, error) { return mean(score, x, s.Seed^rankingSeed) }
	}
	best, err := solvers.Minimize(ctx, restarts.watch(f), start, &s)
	if best == nil {
		return nil, err
	}
	best.Evaluations += restarts.evaluations
	if _, builtIn := m.Objective.(Measure); builtIn && best.Status == solvers.Stalled && best.Residual <= cmp.Or(s.Tolerance, flat) {
		// Where policies saturate, J is level and x is not determined. A solver cannot tell that from
		// a function in tiny units, but a Measure is of order 1.
		best.Status, err = solvers.Converged, nil
	}
	if !s.Sampled || ctx.Err() != nil {
		return best, err
	}
	value, scoreErr := mean(score, best.X, s.Seed^finalSeed)
	if scoreErr == nil {
		best.Value = value
	} else if err == nil {
		best.Status, err = solvers.Stalled, fmt.Errorf("%w: J fails on a fresh sample at the best point: %w", solvers.ErrNotConverged, scoreErr)
	}
	return best, err
}

// mean averages J over the first few draws of a seed.
func mean(f keyed, x []float64, seed uint64) (float64, error) {
	const draws = 10
	key, sum := newKey(seed), 0.0
	for range draws {
		value, err := f(nil, x, key.next())
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum / draws, nil
}

func (m *model) feasible() solvers.Set {
	caps := make([]float64, len(m.Payments))
	for i, payment := range m.Payments {
		caps[i] = payment.Max
	}
	if m.Budget > 0 && !math.IsInf(m.Budget, 1) {
		return solvers.Budget{Caps: caps, Total: m.Budget}
	}
	return solvers.Box{Lower: []float64{0}, Upper: caps}
}
