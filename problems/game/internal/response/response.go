// Package response finds every agent's best response at once (eq. 6): a local maximum of
// its payoff among the actions within the radius of all its neighbours, who keep still.
//
// Each agent climbs by projected gradient ascent, with its own step and its own test for
// stopping, so its answer depends on its own view alone. The agents only share the
// evaluations of their payoffs, so all of them cost little more than one.
package response

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

const rounds = 100

// A Solver holds the agents' searches, and their answers until it is next used.
type Solver struct {
	// Lenient lets an agent break a constraint by as much as it already does.
	Lenient bool

	Actions []float64 // the best responses
	Payoffs []float64 // there; −Inf for an agent that had no feasible action

	stage    *model.Stage
	evaluate model.Evaluator

	slopes, steps []float64 // the gradient at each best action, and the step along it
	done          []bool

	trials, trialPayoffs, trialSlopes []float64
}

// New returns a solver for the payoffs on a stage.
func New(s *model.Stage, evaluate model.Evaluator) *Solver {
	agents, size := s.Network.Agents(), len(s.Homes)
	return &Solver{
		Actions: make([]float64, size), Payoffs: make([]float64, agents), stage: s, evaluate: evaluate,
		slopes: make([]float64, size), steps: make([]float64, agents), done: make([]bool, agents),
		trials: make([]float64, size), trialPayoffs: make([]float64, agents), trialSlopes: make([]float64, size),
	}
}

// Solve climbs from start, with step as the first step size. An agent with no feasible
// action takes the one that violates its constraints least.
func (s *Solver) Solve(views model.Views, start []float64, step float64) error {
	copy(s.trials, start)
	clear(s.slopes)
	clear(s.done)
	searching := s.each(views, func(n int, o *options) { s.begin(n, o, step) })
	tried := views
	tried.Own = s.trials
	for round := 0; round < rounds && searching; round++ {
		// A trial outside the payoff's domain is only a step too long.
		if err := s.evaluate(s.trialPayoffs, s.trialSlopes, tried); err != nil && finite(s.trialPayoffs) && finite(s.trialSlopes) {
			return err
		}
		searching = s.each(views, func(n int, o *options) {
			s.judge(n)
			s.propose(n, o)
		})
	}
	return nil
}

func finite(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}

// each visits the agents that are still searching, and reports whether any goes on.
func (s *Solver) each(views model.Views, visit func(n int, o *options)) bool {
	return chunk.Sum(len(s.done), func(lo, hi int) (open float64) {
		o := options{region: s.stage.Region, radius: s.stage.Radius, lenient: s.Lenient}
		for n := lo; n < hi; n++ {
			if s.done[n] {
				continue
			}
			first, last := s.stage.Network.Arcs(n)
			o.action, o.neighbours = s.row(views.Own, n), views.Neighbours[first*s.stage.Dim:last*s.stage.Dim]
			if visit(n, &o); !s.done[n] {
				open++
			}
		}
		return open
	}) > 0
}

func (s *Solver) row(table []float64, n int) []float64 { return chunk.Row(table, n, s.stage.Dim) }

// begin makes agent n's first trial feasible.
func (s *Solver) begin(n int, o *options, step float64) {
	trial := s.row(s.trials, n)
	s.Payoffs[n], s.steps[n] = math.Inf(-1), step
	if !o.confine(trial) {
		if copy(trial, o.action); !s.Lenient {
			o.compromise(trial)
			s.done[n] = true
		}
	}
	copy(s.row(s.Actions, n), trial)
}

// judge keeps a trial that is no worse than the best, with the Barzilai-Borwein step
// from it, and otherwise shortens the step.
func (s *Solver) judge(n int) {
	trial, trialSlope, best, slope := s.row(s.trials, n), s.row(s.trialSlopes, n), s.row(s.Actions, n), s.row(s.slopes, n)
	if !finite(s.trialPayoffs[n:n+1]) || !finite(trialSlope) || s.trialPayoffs[n] < s.Payoffs[n]-1e-14*math.Abs(s.Payoffs[n]) {
		s.steps[n] /= 4
		return
	}
	var bend float64
	for j := range trial {
		bend -= (trial[j] - best[j]) * (trialSlope[j] - slope[j])
	}
	if s.steps[n] *= 4; bend > 0 {
		s.steps[n] = min(s.steps[n], chunk.SquaredDistance(trial, best)/bend)
	}
	s.Payoffs[n] = s.trialPayoffs[n]
	copy(best, trial)
	copy(slope, trialSlope)
}

// propose sets agent n's next trial, or ends its search.
func (s *Solver) propose(n int, o *options) {
	trial, best := s.row(s.trials, n), s.row(s.Actions, n)
	for range 4 {
		if floats.AddScaledTo(trial, best, s.steps[n], s.row(s.slopes, n)); o.confine(trial) {
			s.done[n] = floats.Distance(trial, best, 2) <= o.tolerance()
			return
		}
		s.steps[n] /= 8 // a nearer point is easier to project
	}
	copy(trial, best)
	s.done[n] = true
}
