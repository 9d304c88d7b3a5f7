package solvers

import (
	"context"
	"fmt"
	"iter"
)

// A Run is the outcome of one of a solve's independent runs. The zero value is one that was not made.
type Run struct {
	Result      *Result // nil if the run could not begin
	Err         error
	Evaluations int
	// Details is what else the caller of [Distributor.Runs] needs of the run, as plain data.
	Details any
}

// A Distributor returns the outcomes of run(0) to run(count−1), in that order, but may get them from
// elsewhere: the same solve in another process has the same runs. It may call run for any of them, one
// at a time. If ctx ends it returns those that it has, and the zero Run for the others.
type Distributor func(ctx context.Context, count int, run func(k int) Run) ([]Run, error)

// Runs yields the outcomes of the runs in order. A nil Distributor makes each when its turn comes, until
// ctx ends. The first is made even then, so that every solve has a point to return. If the Distributor
// fails, there is only a first run, which has the error.
func (d Distributor) Runs(ctx context.Context, count int, run func(k int) Run) iter.Seq2[int, Run] {
	return func(yield func(int, Run) bool) {
		if d == nil {
			for k := range count {
				if k > 0 && ctx.Err() != nil || !yield(k, run(k)) {
					break
				}
			}
			return
		}
		runs, err := d(ctx, count, run)
		if err == nil && len(runs) != count {
			err = fmt.Errorf("solvers: Distribute gave %d runs, not %d", len(runs), count)
		}
		if err != nil {
			yield(0, Run{Err: err})
			return
		}
		for k, r := range runs {
			if k == 0 && r.Result == nil && (r.Err == nil || ctx.Err() != nil) {
				r = run(0)
			}
			if !yield(k, r) {
				return
			}
		}
	}
}
