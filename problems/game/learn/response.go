package learn

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

const (
	searchRounds     = 100  // of projected gradient ascent, for one best response
	projectionSweeps = 500  // over an agent's constraints, for one projection
	searchTolerance  = 1e-9 // on lengths, relative to the agent's scale
)

// A search is one agent's ascent towards its best response, with its neighbours held still.
// Each agent stops by its own test, so its answer does not depend on any other's search.
type search struct {
	best, slope []float64 // the best action so far, and the gradient there
	value, step float64
	done        bool
}

// respond moves each active agent towards a local maximum of its payoff among the actions
// within the radius of all its neighbours (eq. 6). If there is no such action, the
// agent heads for the one that violates its constraints least.
func (p *population) respond(d float64) error {
	dim := p.world.Stage.Dim
	if p.searches == nil {
		p.searches, p.trials = make([]search, len(p.stopped)), make([]float64, len(p.gradient))
		for n := range p.searches {
			p.searches[n] = search{best: make([]float64, dim), slope: make([]float64, dim)}
		}
	}
	searching := p.eachSearch(func(a *agent, s *search, n int) { s.begin(a, chunk.Row(p.trials, n, dim), p.stopped[n]) })
	views := p.views
	views.Own = p.trials
	for round := 0; round < searchRounds && searching; round++ {
		if err := p.world.Payoffs(p.payoffs, p.gradient, views); err != nil {
			return err
		}
		searching = p.eachSearch(func(a *agent, s *search, n int) {
			if trial := chunk.Row(p.trials, n, dim); !s.done {
				s.judge(trial, p.payoffs[n], chunk.Row(p.gradient, n, dim))
				s.propose(a, trial)
			}
		})
	}
	p.eachSearch(func(a *agent, s *search, _ int) {
		a.penalise(s.slope, 2*d)
		for j, target := range s.best {
			a.action[j] += p.settings.Reach * (target - a.action[j])
		}
	})
	return nil
}

// eachSearch visits every agent's search, and reports whether any goes on.
func (p *population) eachSearch(visit func(a *agent, s *search, n int)) bool {
	return chunk.Sum(len(p.searches), func(lo, hi int) (open float64) {
		var a agent
		for n := lo; n < hi; n++ {
			p.become(&a, n)
			if visit(&a, &p.searches[n], n); !p.searches[n].done {
				open++
			}
		}
		return open
	}) > 0
}

// begin sets trial to the feasible action nearest to the agent's own.
func (s *search) begin(a *agent, trial []float64, stopped bool) {
	copy(trial, a.action)
	s.value, s.step, s.done = math.Inf(-1), 1/a.curvature, stopped
	if !stopped && !a.confine(trial) {
		copy(trial, a.action)
		a.compromise(trial)
		s.done = true
	}
	copy(s.best, trial)
}

// judge keeps a trial that is no worse than the best, with the Barzilai-Borwein step
// from it, and otherwise shortens the step.
func (s *search) judge(trial []float64, value float64, grad []float64) {
	if value < s.value-1e-14*math.Abs(s.value) {
		s.step /= 4
		return
	}
	var bend float64
	for j := range trial {
		bend -= (trial[j] - s.best[j]) * (grad[j] - s.slope[j])
	}
	if s.step *= 2; bend > 0 {
		s.step = min(s.step, model.SquaredDistance(trial, s.best)/bend)
	}
	s.value = value
	copy(s.best, trial)
	copy(s.slope, grad)
}

// propose sets trial to the next action to try, or ends the search.
func (s *search) propose(a *agent, trial []float64) {
	for range 4 {
		if floats.AddScaledTo(trial, s.best, s.step, s.slope); a.confine(trial) {
			s.done = floats.Distance(trial, s.best, 2) <= a.tolerance()
			return
		}
		s.step /= 8 // a nearer point is easier to project
	}
	copy(trial, s.best)
	s.done = true
}

// tolerance returns the length below which the agent takes two actions to be the same.
func (a *agent) tolerance() float64 {
	return searchTolerance * (min(a.radius, 1) + floats.Norm(a.action, 2))
}

// confine projects x onto the agent's feasible set, its region cut by a ball about each
// neighbour, by Dykstra's method. It reports whether that converged, as it cannot if the set is empty.
func (a *agent) confine(x []float64) bool {
	sets, dim := len(a.multipliers)+1, len(x)
	scratch, tolerance := make([]float64, (sets+1)*dim), a.tolerance()/10
	before := chunk.Row(scratch, sets, dim)
	for range projectionSweeps {
		var moved float64
		for i := range sets {
			correction := chunk.Row(scratch, i, dim)
			copy(before, x)
			floats.Add(x, correction)
			copy(correction, x)
			a.projectOnSet(i, x)
			floats.Sub(correction, x)
			moved += model.SquaredDistance(x, before)
		}
		if moved <= tolerance*tolerance {
			return true
		}
	}
	return false
}

// projectOnSet projects x onto the ball about neighbour i or, past the last one, onto the region.
func (a *agent) projectOnSet(i int, x []float64) {
	if i == len(a.multipliers) {
		a.project(x)
		return
	}
	model.Ball{Centre: a.neighbour(i), Radius: a.radius}.Project(x)
}

// compromise moves x to the action in the region with the least Σ max(0, g)², by
// averaging its projections onto the neighbours' balls.
func (a *agent) compromise(x []float64) {
	mean, nearest := make([]float64, len(x)), make([]float64, len(x))
	for range projectionSweeps {
		clear(mean)
		for i := range a.multipliers {
			copy(nearest, x)
			a.projectOnSet(i, nearest)
			floats.AddScaled(mean, 1/float64(len(a.multipliers)), nearest)
		}
		a.project(mean)
		settled := floats.Distance(mean, x, 2) <= a.tolerance()
		if copy(x, mean); settled {
			return
		}
	}
}
