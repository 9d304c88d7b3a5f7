package incentive

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gradus-go/gradus/problems/incentive/internal/search"
	"github.com/gradus-go/gradus/solvers"
)

// listedOptima is the most that a result lists.
const listedOptima = 8

// search makes the starts, and descends from the best that they found.
func (d *designer) search(ctx context.Context, start []float64) (*Design, error) {
	// A cancelled solve evaluates its start and no more. That refuses bad settings before any search.
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	checking := d.settings
	checking.Starts, checking.Progress = min(checking.Starts, 1), nil
	first, err := solvers.Minimize(cancelled, d.f, start, &checking)
	if first == nil {
		return nil, err
	}

	exploring, cancel := d.until(ctx, exploringShare)
	defer cancel()
	s, starts := search.New(d.problem, &d.settings), 0
	for s.Begin(exploring, first.X); exploring.Err() == nil; s.Explore(exploring) {
		if starts++; starts == d.settings.Starts {
			break
		}
	}
	racing, cancel := d.until(ctx, racingShare)
	defer cancel()
	optima := s.Finish(racing, listedOptima)
	if len(optima) == 0 { // no time was left for a first descent, or it failed: the last one will say why
		optima = []*search.Optimum{{Optimum: solvers.Optimum{X: first.X, Value: first.Value, Runs: 1}}}
	}

	descending, cancel := d.until(ctx, descendingShare)
	defer cancel()
	finish := d.finishSampled
	if d.Samples == 0 || d.settings.Score != nil {
		finish = d.finishEach
	}
	best, err := finish(descending, s, optima)
	if best == nil {
		return nil, err
	}
	best.Evaluations += first.Evaluations + s.Evaluations()
	return &Design{Result: *best, Starts: starts}, err
}

// finishFrom descends from an optimum of the search, as the last steps of the start that found it.
func (d *designer) finishFrom(ctx context.Context, s *search.Search, o *search.Optimum) (*solvers.Result, error) {
	settings, taken := d.settings, s.Steps[o.Start]
	if settings.Starts = 1; settings.Sampled && settings.Method == nil {
		settings.Method = solvers.Adam{Step: o.AdamStep() * d.problem.Step}
	}
	if progress := d.settings.Progress; progress != nil {
		settings.Progress = func(p solvers.Progress) {
			p.Start, p.Iteration = o.Start, taken+p.Iteration
			progress(p)
		}
	}
	r, err := d.descend(ctx, o.X, settings)
	if r != nil {
		r.Start, r.Iterations = o.Start, taken+r.Iterations
		s.Steps[o.Start] = r.Iterations + 1
	}
	return r, err
}

// finishSampled descends from the winner alone. The search has ranked it on more sequences than a descent draws.
func (d *designer) finishSampled(ctx context.Context, s *search.Search, optima []*search.Optimum) (*solvers.Result, error) {
	best, err := d.finishFrom(ctx, s, optima[0])
	if best == nil {
		return nil, err
	}
	// A descent on few samples, or one that was cut short, may end well above where it began.
	if best.Status == solvers.Canceled || d.settings.Method == nil && s.IsWorse(best.X, optima[0]) {
		best.X, best.Value = slices.Clone(optima[0].X), optima[0].Value
	}
	for _, o := range optima {
		best.Optima = append(best.Optima, o.Optimum)
	}
	best.Optima[0].X = slices.Clone(best.X)
	return best, err
}

// finishEach descends from each optimum, and returns the best. It lists those that converged.
func (d *designer) finishEach(ctx context.Context, s *search.Search, optima []*search.Optimum) (best *solvers.Result, bestErr error) {
	const sameValue = 1e-10 // relative; descents that reach one minimum differ by less
	var listed []solvers.Optimum
	evaluations := 0
	for _, o := range optima {
		r, err := d.finishFrom(ctx, s, o)
		if r == nil {
			if best == nil {
				bestErr = err
			}
			continue
		}
		evaluations += r.Evaluations
		if r.Status == solvers.Converged {
			listed = tally(listed, solvers.Optimum{X: slices.Clone(r.X), Value: r.Value, Runs: o.Runs})
		}
		tie := best != nil && math.Abs(r.Value-best.Value) <= sameValue*math.Abs(best.Value)
		if best == nil || !tie && r.Value < best.Value || tie && err == nil && bestErr != nil {
			best, bestErr = r, err
		}
		if ctx.Err() != nil {
			break
		}
	}
	if best != nil {
		best.Optima, best.Evaluations = listed, evaluations
	}
	return best, bestErr
}

// tally adds an optimum to a sorted list, or counts it towards one of the same value. The points themselves may
// differ, since J is level along a payment that changes nothing and costs nothing.
func tally(optima []solvers.Optimum, o solvers.Optimum) []solvers.Optimum {
	const sameValue = 1e-8 // relative
	for k := range optima {
		if math.Abs(optima[k].Value-o.Value) <= sameValue*math.Abs(o.Value) {
			optima[k].Runs += o.Runs
			return optima
		}
	}
	optima = append(optima, o)
	slices.SortStableFunc(optima, func(a, b solvers.Optimum) int { return cmp.Compare(a.Value, b.Value) })
	return optima
}
