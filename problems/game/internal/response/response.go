// Package response finds every agent's best response at once (eq. 6): a local maximum of
// its payoff among the actions within the radius of all its neighbours, who keep still.
//
// The method is projected gradient ascent, x ← P(x + α∇f), where P projects onto the agent's
// feasible set. After a move s that changes the gradient by y, the step size is α = −sᵀs/sᵀy, from
// Barzilai and Borwein, "Two-point step size gradient methods", IMA Journal of Numerical Analysis 8
// (1988). A trial point that lowers the payoff is rejected, and α is cut.
//
// Each agent has its own step size and its own test for stopping, so its answer depends on its own
// view alone. The agents share only the calls that evaluate their payoffs, one for each iteration.
package response

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

const (
	// maxIterations bounds the work, since every iteration evaluates all agents.
	// An agent that is still searching then keeps the best action that it has found.
	maxIterations = 100

	// stepFactor divides the step size after a rejected trial, and bounds its growth after an
	// accepted one, where a curvature near zero would make the Barzilai-Borwein step huge.
	stepFactor = 4

	// payoffRoundoff is the relative fall in a payoff that is put down to rounding, some fifty
	// units in the last place. Without it, good steps near the maximum would be rejected.
	payoffRoundoff = 1e-14

	// A point far from the feasible set may not project within maxSweeps. The step size is then
	// divided by retreatFactor, for maxProjections attempts in all.
	retreatFactor  = 8
	maxProjections = 4
)

// A Solver holds the agents' searches, and their answers until it is next used.
type Solver struct {
	// Lenient lets an agent break a constraint by as much as it already does.
	Lenient bool

	Actions []float64 // the best responses
	Payoffs []float64 // there; −Inf for an agent that had no feasible action

	network  Network
	stage    *model.Stage
	evaluate model.Evaluator

	gradients, steps []float64 // the gradient at each best action, and the step along it
	done             []bool

	trials, trialPayoffs, trialGradients []float64
}

// A Network says which rows of the neighbours' actions belong to each agent, as a model.Network does.
type Network interface {
	Agents() int
	Arcs(n int) (lo, hi int)
}

// New returns a solver for the payoffs on a stage.
func New(s *model.Stage, evaluate model.Evaluator) *Solver { return Among(s.Network, s, evaluate) }

// Among returns a solver for the agents of a network. It reads only the stage's dimension, radius and region.
func Among(network Network, s *model.Stage, evaluate model.Evaluator) *Solver {
	agents, size := network.Agents(), network.Agents()*s.Dim
	return &Solver{
		Actions: make([]float64, size), Payoffs: make([]float64, agents), network: network, stage: s, evaluate: evaluate,
		gradients: make([]float64, size), steps: make([]float64, agents), done: make([]bool, agents),
		trials: make([]float64, size), trialPayoffs: make([]float64, agents), trialGradients: make([]float64, size),
	}
}

// Solve climbs from start, with step as the first step size. An agent with no feasible
// action takes the one that violates its constraints least.
func (s *Solver) Solve(views model.Views, start []float64, step float64) error {
	copy(s.trials, start)
	clear(s.gradients)
	clear(s.done)
	searching := s.each(views, func(n int, set *feasibleSet) { s.begin(n, set, step) })
	tried := views
	tried.Own = s.trials
	for round := 0; round < maxIterations && searching; round++ {
		// A trial outside the payoff's domain is only a step too long, so an error
		// counts only if no value explains it.
		err := s.evaluate(s.trialPayoffs, s.trialGradients, tried)
		if err != nil && finite(s.trialPayoffs) && finite(s.trialGradients) {
			return err
		}
		searching = s.each(views, func(n int, set *feasibleSet) {
			s.acceptOrReject(n)
			s.propose(n, set)
		})
	}
	return nil
}

func finite(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}

// each visits the agents that are still searching, and reports whether any goes on.
func (s *Solver) each(views model.Views, visit func(n int, set *feasibleSet)) bool {
	return chunk.Sum(len(s.done), func(lo, hi int) (open float64) {
		set := feasibleSet{region: s.stage.Region, radius: s.stage.Radius, lenient: s.Lenient}
		for n := lo; n < hi; n++ {
			if s.done[n] {
				continue
			}
			first, last := s.network.Arcs(n)
			set.action, set.neighbours = s.row(views.Own, n), views.Neighbours[first*s.stage.Dim:last*s.stage.Dim]
			visit(n, &set)
			if !s.done[n] {
				open++
			}
		}
		return open
	}) > 0
}

func (s *Solver) row(table []float64, n int) []float64 { return chunk.Row(table, n, s.stage.Dim) }

// begin makes agent n's first trial feasible.
func (s *Solver) begin(n int, set *feasibleSet, step float64) {
	trial := s.row(s.trials, n)
	s.Payoffs[n], s.steps[n] = math.Inf(-1), step
	if !set.project(trial) {
		copy(trial, set.action)
		if !s.Lenient {
			set.leastViolation(trial)
			s.done[n] = true
		}
	}
	copy(s.row(s.Actions, n), trial)
}

// acceptOrReject keeps a trial that is no worse than the best, with the Barzilai-Borwein step
// from it, and otherwise shortens the step.
func (s *Solver) acceptOrReject(n int) {
	trial, trialGradient := s.row(s.trials, n), s.row(s.trialGradients, n)
	best, gradient := s.row(s.Actions, n), s.row(s.gradients, n)
	inDomain := finite(s.trialPayoffs[n:n+1]) && finite(trialGradient)
	worse := s.trialPayoffs[n] < s.Payoffs[n]-payoffRoundoff*math.Abs(s.Payoffs[n])
	if !inDomain || worse {
		s.steps[n] /= stepFactor
		return
	}
	var curvature float64 // −sᵀy, which is positive where the payoff is concave
	for j := range trial {
		curvature -= (trial[j] - best[j]) * (trialGradient[j] - gradient[j])
	}
	s.steps[n] *= stepFactor
	if curvature > 0 {
		s.steps[n] = min(s.steps[n], chunk.SquaredDistance(trial, best)/curvature)
	}
	s.Payoffs[n] = s.trialPayoffs[n]
	copy(best, trial)
	copy(gradient, trialGradient)
}

// propose sets agent n's next trial, or ends its search.
func (s *Solver) propose(n int, set *feasibleSet) {
	trial, best := s.row(s.trials, n), s.row(s.Actions, n)
	for range maxProjections {
		floats.AddScaledTo(trial, best, s.steps[n], s.row(s.gradients, n))
		if set.project(trial) {
			s.done[n] = floats.Distance(trial, best, 2) <= set.tolerance()
			return
		}
		s.steps[n] /= retreatFactor
	}
	copy(trial, best)
	s.done[n] = true
}
