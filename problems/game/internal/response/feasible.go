package response

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

const sweeps = 500 // over an agent's constraints, for one projection

// options is the set that one agent may move in: its region, cut by a ball about each neighbour.
type options struct {
	region     model.Region
	radius     float64
	action     []float64
	neighbours []float64
	lenient    bool      // a ball that the action lies outside grows to reach it
	scratch    []float64 // reused from agent to agent
}

func (o *options) balls() int { return len(o.neighbours) / len(o.action) }

// tolerance returns the length below which the agent takes two actions to be the same.
func (o *options) tolerance() float64 {
	return 1e-9 * (min(o.radius, 1) + floats.Norm(o.action, 2))
}

// project moves x into the ball about neighbour i or, past the last one, into the region.
func (o *options) project(i int, x []float64) {
	if i == o.balls() {
		if o.region != nil {
			o.region.Project(x)
		}
		return
	}
	ball := model.Ball{Centre: chunk.Row(o.neighbours, i, len(x)), Radius: o.radius}
	if o.lenient {
		ball.Radius = max(o.radius, math.Sqrt(chunk.SquaredDistance(o.action, ball.Centre)))
	}
	ball.Project(x)
}

// zeros returns rows of scratch space, each as long as an action.
func (o *options) zeros(rows int) []float64 {
	o.scratch = append(o.scratch[:0], make([]float64, rows*len(o.action))...)
	return o.scratch
}

// confine projects x onto the set by Dykstra's method. It reports whether that
// converged, as it cannot if the set is empty.
func (o *options) confine(x []float64) bool {
	sets, tolerance := o.balls()+1, o.tolerance()/10
	scratch := o.zeros(sets + 1)
	before := chunk.Row(scratch, sets, len(x))
	for range sweeps {
		var moved float64
		for i := range sets {
			correction := chunk.Row(scratch, i, len(x))
			for j, c := range correction {
				before[j], x[j], correction[j] = x[j], x[j]+c, x[j]+c
			}
			o.project(i, x)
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

// compromise moves x to the action in the region with the least Σ max(0, g)², by
// averaging its projections onto the balls.
func (o *options) compromise(x []float64) {
	scratch := o.zeros(2)
	mean, nearest := scratch[:len(x)], scratch[len(x):]
	for range sweeps {
		clear(mean)
		for i := range o.balls() {
			copy(nearest, x)
			o.project(i, nearest)
			floats.AddScaled(mean, 1/float64(o.balls()), nearest)
		}
		o.project(o.balls(), mean)
		settled := floats.Distance(mean, x, 2) <= o.tolerance()
		if copy(x, mean); settled {
			return
		}
	}
}
