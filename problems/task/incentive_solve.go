package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/solvers"
)

// Solve implements Task.
//
// The starts of a search depend on each other, so starts beyond the problem's default are made as further
// searches of that many each. They are independent, and so are the runs that a Distributor is given.
// The first has the Spec's own seed, and so more starts never do worse than the default.
func (t *Incentive) Solve(ctx context.Context, start []float64, monitor *Monitor) (*Solution, error) {
	each := t.Scenario.Incentive.DefaultStarts()
	settings, err := t.spec.ForMinimize(each, monitor)
	if err != nil {
		return nil, err
	}
	m := merger{sampled: t.Scenario.Incentive.Samples > 0}
	search := func(k int) solvers.Run { return t.search(ctx, start, *settings, k, each) }
	for k, run := range settings.Distribute.Runs(ctx, (settings.Starts+each-1)/each, search) {
		if run.Result != nil {
			m.add(k, run)
		} else if k == 0 {
			return nil, run.Err
		}
	}
	solution := &Solution{Result: m.result()}
	if design := designOf(m.best); design.Paid != nil {
		solution.Details = &IncentiveDetails{Types: t.Types(), Payments: t.Payments(), Paid: design.Paid, Unpaid: design.Unpaid, Seed: ^t.searchSeed(m.winner)}
	}
	err = m.best.Err
	if _, bounded := ctx.Deadline(); bounded && m.starts < settings.Starts {
		solution.Warnings = append(solution.Warnings, fmt.Sprintf(
			"there was time for %d of the %d starts, so a better optimum may have been missed", m.starts, settings.Starts))
	}
	if errors.Is(ctx.Err(), context.Canceled) && !errors.Is(err, context.Canceled) && (m.starts < settings.Starts || m.cutShort) {
		solution.Status, err = solvers.Canceled, fmt.Errorf("stopped after %d of the %d starts: %w", m.starts, settings.Starts, ctx.Err())
	}
	return solution, err
}

// searchSeed returns the seed of search k. Adding k to the Spec's would repeat the searches of a sweep's next seed.
func (t *Incentive) searchSeed(k int) uint64 {
	if k == 0 {
		return t.spec.Seed
	}
	return rand.NewPCG(t.spec.Seed, uint64(k)).Uint64()
}

// search makes search k, whose starts are numbered from k·each on. Its Details are a Design without the Result.
func (t *Incentive) search(ctx context.Context, start []float64, s solvers.Settings, k, each int) solvers.Run {
	earlier := k * each
	s.Starts, s.Seed, s.Distribute = min(each, s.Starts-earlier), t.searchSeed(k), nil
	if k > 0 {
		s.Starts = max(s.Starts, 2) // one alone would only repeat the descent from the given point
	}
	if report := s.Progress; report != nil {
		s.Progress = func(p solvers.Progress) {
			p.Start += earlier
			report(p)
		}
	}
	design, err := t.Scenario.Incentive.Design(ctx, start, incentive.Route(t.spec.Route), &s)
	if design == nil {
		return solvers.Run{Err: err}
	}
	result := design.Result
	result.Start += earlier
	design.Result = solvers.Result{}
	return solvers.Run{Result: &result, Err: err, Evaluations: result.Evaluations, Details: design}
}

func designOf(run solvers.Run) *incentive.Design { return run.Details.(*incentive.Design) }

// A merger joins the results of independent searches.
type merger struct {
	sampled bool

	best     solvers.Run
	winner   int                 // the search of best
	optima   [][]solvers.Optimum // of each search, the winner's first
	cutShort bool                // some search was cancelled

	starts, evaluations int
}

func (m *merger) add(k int, run solvers.Run) {
	m.starts, m.evaluations = m.starts+designOf(run).Starts, m.evaluations+run.Evaluations
	m.cutShort = m.cutShort || run.Result.Status == solvers.Canceled
	if k == 0 || m.improves(run) {
		m.best, m.winner, m.optima = run, k, slices.Insert(m.optima, 0, run.Result.Optima)
	} else {
		m.optima = append(m.optima, run.Result.Optima)
	}
}

// improves reports whether a search has beaten the best so far. Sampled values are each scored on their own
// fresh sequences, and the least of many would be low by luck. So one must win by two standard errors.
func (m *merger) improves(run solvers.Run) bool {
	const sameValue, significant = 1e-10, 2
	margin := sameValue * math.Abs(m.best.Result.Value)
	if m.sampled {
		paid, best := designOf(run).Paid, designOf(m.best).Paid
		if paid == nil || best == nil { // one was cut short before it was scored
			return paid != nil
		}
		margin = significant * math.Hypot(paid.ValueStderr, best.ValueStderr)
	}
	gain := m.best.Result.Value - run.Result.Value
	return gain > margin || gain >= 0 && run.Err == nil && m.best.Err != nil
}

// mergedOptima is the most that the result of several searches lists.
const mergedOptima = 16

// result returns the winner's, with the optima and the evaluations of all.
func (m *merger) result() solvers.Result {
	r := *m.best.Result
	if r.Evaluations = m.evaluations; len(m.optima) == 1 {
		return r
	}
	r.Optima = slices.Clone(m.optima[0])
	for _, o := range slices.Concat(m.optima[1:]...) {
		if known := slices.IndexFunc(r.Optima, func(known solvers.Optimum) bool { return m.same(known, o) }); known >= 0 {
			r.Optima[known].Runs += o.Runs
		} else {
			r.Optima = append(r.Optima, o)
		}
	}
	ranked := r.Optima
	if m.sampled && len(ranked) > 0 {
		ranked = ranked[1:] // the winner stays first, whatever the noise in the values of the others
	}
	slices.SortStableFunc(ranked, func(a, b solvers.Optimum) int { return cmp.Compare(a.Value, b.Value) })
	r.Optima = r.Optima[:min(mergedOptima, len(r.Optima))]
	return r
}

// same reports whether two searches have found one optimum. Exact values tell, even where J is level along a
// payment. Sampled ones are too noisy, so the payments must agree to about the scatter of a sampled descent.
func (m *merger) same(a, b solvers.Optimum) bool {
	const sameValue, scatter = 1e-8, 0.1 // both relative
	if !m.sampled {
		return math.Abs(a.Value-b.Value) <= sameValue*math.Abs(a.Value)
	}
	inf := math.Inf(1)
	return floats.Distance(a.X, b.X, inf) <= scatter*max(floats.Norm(a.X, inf), floats.Norm(b.X, inf))
}
