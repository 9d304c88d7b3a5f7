package search

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/solvers"
)

var inf = math.Inf(1)

// An Optimum is where one descent or more ended.
type Optimum struct {
	solvers.Optimum     // whose Value is on a sample that is common to all
	Start           int // the start that first found it
}

// AdamStep returns the step, as a share of the problem's Step, that suits a last descent from the optimum. The
// basin of a sparse one may be narrower than the temperature. A dense one has many payments still to move.
func (o *Optimum) AdamStep() float64 {
	const sparse, dense = 0.25, 0.7
	if isSparse(o.X) {
		return sparse
	}
	return dense
}

// A Search holds what its starts have found. Its methods return early, with all kept, when their context ends.
type Search struct {
	Problem
	ctx        context.Context // of the call in progress
	rng        *rand.Rand
	maxSteps   int
	progress   func(solvers.Progress)
	evaluators []Evaluator // by worker

	ranking Sample     // on which the following have their values
	optima  []*Optimum // the lowest first
	bases   []*base    // likewise
	tried   []*point   // from which scans' winners have descended
	zero    *base      // which pays nothing
	unpaid  float64    // its value

	payments []int        // those that may matter, the best first
	singles  []*candidate // the best size of each payment alone, best first

	denseTurns int // how many starts denseStarts has chosen

	// Steps has the number of steps that each start has reported to Progress.
	Steps       []int
	evaluations atomic.Int64
}

// New returns a search. Of the settings it reads Seed, MaxIterations and Progress.
func New(p Problem, settings *solvers.Settings) *Search {
	const stream = 0x165667b19e3779f9 // so that the search's samples are not those of Seed elsewhere
	s := &Search{
		Problem: p, rng: rand.New(rand.NewPCG(settings.Seed, stream)),
		maxSteps: cmp.Or(settings.MaxIterations, math.MaxInt), progress: settings.Progress, unpaid: inf,
	}
	s.ranking = s.fresh(rankingSample)
	s.zero = &base{point: point{x: make([]float64, len(p.Promise))}, priority: inf}
	s.bases = []*base{s.zero}
	s.payments = slices.DeleteFunc(s.rng.Perm(len(p.Promise)), func(k int) bool { return p.Promise[k] == 0 })
	slices.SortStableFunc(s.payments, func(j, k int) int { return cmp.Compare(p.Promise[k], p.Promise[j]) })
	return s
}

// Evaluations returns how often J has been evaluated.
func (s *Search) Evaluations() int { return int(s.evaluations.Load()) }

func (s *Search) fresh(size int) Sample { return Sample{size, s.rng.Uint64()} }

// each runs tasks in parallel, and begins none after the context has ended.
func (s *Search) each(tasks int, do func(e Evaluator, task int)) {
	run := func(worker, task int) {
		if s.ctx.Err() == nil {
			do(s.evaluator(worker), task)
		}
	}
	s.evaluators = append(s.evaluators, make([]Evaluator, max(0, kernel.Workers()-len(s.evaluators)))...)
	if !s.Work.IsLarge() {
		kernel.Parallel(tasks, run)
		return
	}
	for task := range tasks {
		run(0, task)
	}
}

func (s *Search) evaluator(worker int) Evaluator {
	if s.evaluators[worker] == nil {
		s.evaluators[worker] = counted{s.NewEvaluator(), &s.evaluations}
	}
	return s.evaluators[worker]
}

// attained returns the lowest value so far.
func (s *Search) attained() float64 {
	if len(s.optima) == 0 {
		return inf
	}
	return s.optima[0].Value
}

// span returns what the best point so far gains over paying nothing. It is the unit in which values are
// compared, since an objective may have any. It is zero if there is nothing to go by.
func (s *Search) span() float64 {
	const leastShare = 0.1 // of the unpaid value, for as long as little has been gained
	if span := max(s.unpaid-s.attained(), leastShare*math.Abs(s.unpaid)); span < inf {
		return span
	}
	return 0
}

// A result is the end of a descent, with its value on the ranking sample. It has no point if J failed.
type result struct {
	point
	path []solvers.Progress
}

// descend runs a descent from each point. A point's value is that on the ranking sample, or +Inf if unknown.
func (s *Search) descend(points []*point, e effort) []result {
	results, sample := make([]result, len(points)), s.fresh(0)
	s.each(len(points), func(evaluator Evaluator, k int) {
		d := &descent{Problem: &s.Problem, Evaluator: evaluator, ctx: s.ctx, maxSteps: s.maxSteps, sample: sample, span: s.span()}
		x := d.run(points[k].x, e)
		if value, err := evaluator.Value(nil, x, s.ranking); err == nil {
			results[k] = result{point{x: x, value: value}, d.path}
			// A sample cannot show a cliff that none of its sequences comes near, so a descent may end worse.
			if points[k].value < value {
				results[k].point = *points[k]
			}
		}
	})
	return results
}

// report passes a path to Progress, as further steps of a start.
func (s *Search) report(start int, path []solvers.Progress) {
	for _, p := range path {
		if p.Start, p.Iteration = start, s.Steps[start]; s.progress != nil {
			s.progress(p)
		}
		s.Steps[start]++
	}
}

// record adds an optimum, or counts it towards a known one. Two are the same if they are alike, or if they pay
// as much to the same effect, as when each pays for another of the actions in a sink.
func (s *Search) record(o *Optimum) {
	const sameValue = 0.01 // in spans
	k := slices.IndexFunc(s.optima, func(known *Optimum) bool {
		a, b := &point{x: known.X}, &point{x: o.X}
		return s.alike(a, b) || math.Abs(known.Value-o.Value) <= sameValue*s.span() && s.angle(a, b) < newAngle
	})
	if k < 0 {
		s.optima = append(s.optima, o)
	} else {
		known := s.optima[k]
		if known.Runs += o.Runs; o.Value < known.Value {
			known.X, known.Value = o.X, o.Value
		}
	}
	slices.SortStableFunc(s.optima, func(a, b *Optimum) int { return cmp.Compare(a.Value, b.Value) })
}
