package solvers

import (
	"context"
	"errors"
	"fmt"
)

// A search is one run from one start, as the driver sees it.
type search interface {
	// current describes the iterate.
	current() Progress
	// verdict returns running, or why the search should end. If last is
	// true it will end anyway, and only what has been reached is asked.
	verdict(last bool) Status
	// step moves the iterate. An error means that it cannot move again.
	step() error
	// best returns a copy of the best point so far.
	best() *Result
}

var (
	errNoProgress = errors.New("no progress")
	errNotFinite  = errors.New("the result is NaN or infinite")
)

// A driver owns the limits, cancellation and reporting of one solve.
type driver struct {
	ctx context.Context
	*Settings
	evaluations int
	stepping    bool // false while a start is evaluated
}

// run steps s until it ends.
func (d *driver) run(s search, start int) (*Result, error) {
	d.stepping = true
	defer func() { d.stepping = false }()
	for iteration := 0; ; iteration++ {
		if d.Progress != nil {
			p := s.current()
			p.Start, p.Iteration = start, iteration
			d.Progress(p)
		}
		status, cause := d.iterate(s, iteration)
		if status == running {
			continue
		}
		r := s.best()
		r.Status, r.Start, r.Iterations = status, start, iteration
		if status == Converged {
			return r, nil
		}
		return r, r.shortfall(cause)
	}
}

// iterate takes a step, or returns why not, with the error that stopped it if there was one.
func (d *driver) iterate(s search, iteration int) (Status, error) {
	last := iteration >= d.MaxIterations
	if err := d.ctx.Err(); err != nil {
		return Canceled, err
	}
	if status := s.verdict(last); status != running {
		return status, nil
	}
	if last {
		return IterationLimit, nil
	}
	err := s.step()
	if err == nil {
		return running, nil
	}
	if status := s.verdict(true); status != running {
		return status, nil
	}
	if errors.Is(err, errNoProgress) {
		return Stalled, nil
	}
	return Stalled, err
}

// finish completes the outcome of a solve. Cancellation overrides any other.
func (d *driver) finish(r *Result, err error) (*Result, error) {
	r.Evaluations = d.evaluations
	if d.ctx.Err() != nil {
		r.Status = Canceled
		return r, fmt.Errorf("solvers: stopped after %d evaluations: %w", d.evaluations, d.ctx.Err())
	}
	return r, err
}

// admit counts an evaluation at x, or returns why there must be none.
// A start is always evaluated, so that even a cancelled solve has a point to return.
func (d *driver) admit(x []float64) error {
	if err := d.ctx.Err(); err != nil && d.stepping {
		return err
	}
	if !allFinite(x) {
		return errors.New("the point is NaN or infinite")
	}
	d.evaluations++
	return nil
}

// guard returns f with cancellation and with an error for any result that is not finite.
func (d *driver) guard(f Objective) Objective {
	return func(grad, x []float64) (float64, error) {
		if err := d.admit(x); err != nil {
			return 0, err
		}
		clear(grad)
		value, err := f(grad, x)
		if err == nil && !isFinite(value) {
			err = errNotFinite
		}
		return value, finiteOr(err, grad)
	}
}

// finiteOr returns err, or if that is nil an error for a result that is not finite.
func finiteOr(err error, result []float64) error {
	if err == nil && !allFinite(result) {
		return errNotFinite
	}
	return err
}
