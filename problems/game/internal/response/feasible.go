package response

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

const (
	// maxSweeps limits the passes over an agent's constraints in one projection. Dykstra's method
	// cannot tell an empty set from a very thin one, so a set that needs more is taken to be empty.
	maxSweeps = 500

	// actionTolerance is the relative distance at which two actions are the same. Near a maximum,
	// a move below √ε ≈ 1e-8 no longer changes the payoff, so little is to be had beyond it.
	actionTolerance = 1e-9

	// projectionMargin is how many times more accurate than that a projection must be,
	// so that its error is not taken for progress.
	projectionMargin = 10
)

// A feasibleSet is where one agent may move: the intersection of its region and a ball about each neighbour.
type feasibleSet struct {
	region     model.Region
	radius     float64
	action     []float64
	neighbours []float64
	lenient    bool      // a ball that the action lies outside grows to reach it
	scratch    []float64 // reused from agent to agent
}

func (f *feasibleSet) balls() int { return len(f.neighbours) / len(f.action) }

// tolerance returns the length below which the agent takes two actions to be the same.
func (f *feasibleSet) tolerance() float64 {
	return actionTolerance * (min(f.radius, 1) + floats.Norm(f.action, 2))
}

// projectOnto moves x into the ball about neighbour i or, past the last one, into the region.
func (f *feasibleSet) projectOnto(i int, x []float64) {
	if i == f.balls() {
		if f.region != nil {
			f.region.Project(x)
		}
		return
	}
	ball := model.Ball{Centre: chunk.Row(f.neighbours, i, len(x)), Radius: f.radius}
	if f.lenient {
		ball.Radius = max(f.radius, math.Sqrt(chunk.SquaredDistance(f.action, ball.Centre)))
	}
	ball.Project(x)
}

// zeros returns rows of scratch space, each as long as an action.
func (f *feasibleSet) zeros(rows int) []float64 {
	f.scratch = append(f.scratch[:0], make([]float64, rows*len(f.action))...)
	return f.scratch
}

// project moves x to the nearest point of the set by Dykstra's algorithm. It projects onto each of
// the sets Cᵢ in turn, and keeps for each a correction cᵢ that starts at zero:
//
//	y = x + cᵢ,   x ← the projection of y onto Cᵢ,   cᵢ ← y − x.
//
// It reports whether x converged, as it cannot if the intersection is empty.
func (f *feasibleSet) project(x []float64) bool {
	sets, tolerance := f.balls()+1, f.tolerance()/projectionMargin
	scratch := f.zeros(sets + 1)
	before := chunk.Row(scratch, sets, len(x))
	for range maxSweeps {
		var moved float64
		for i := range sets {
			correction := chunk.Row(scratch, i, len(x))
			for j, c := range correction {
				before[j] = x[j]
				x[j] += c
				correction[j] = x[j]
			}
			f.projectOnto(i, x)
			for j, v := range x {
				correction[j] -= v
			}
			moved += chunk.SquaredDistance(x, before)
		}
		if moved <= tolerance*tolerance {
			return true
		}
	}
	return false
}

// leastViolation moves x to the action in the region with the least Σ max(0, g)², the sum of its
// squared distances from the balls. It uses the method of averaged projections, which is projected
// gradient descent on that sum.
func (f *feasibleSet) leastViolation(x []float64) {
	scratch := f.zeros(2)
	mean, nearest := scratch[:len(x)], scratch[len(x):]
	for range maxSweeps {
		clear(mean)
		for i := range f.balls() {
			copy(nearest, x)
			f.projectOnto(i, nearest)
			floats.AddScaled(mean, 1/float64(f.balls()), nearest)
		}
		f.projectOnto(f.balls(), mean)
		settled := floats.Distance(mean, x, 2) <= f.tolerance()
		copy(x, mean)
		if settled {
			return
		}
	}
}
