package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/task/internal/resize"
)

// A Resizable is a Task that can be made larger or smaller, to see how its cost grows.
type Resizable interface {
	Task
	// Axes returns the sizes that can be varied, by name.
	Axes() map[string]Axis
}

// An Axis is one size of a task that can be varied.
type Axis struct {
	How      string // says what a larger task is made of
	Defaults []int  // the sizes to take if none are asked for
	Unit     int    // every size is a multiple of it
	Most     int    // the largest size

	// Resize returns the task at one of the sizes that Sizes gives.
	Resize func(size int) (Task, error)
}

// AxisOf returns the named axis of a task, or an error that lists those it has.
func AxisOf(t Task, name string) (Axis, error) {
	resizable, ok := t.(Resizable)
	if !ok {
		return Axis{}, errors.New("--scale needs a scenario: a script has no size to vary")
	}
	axes := resizable.Axes()
	axis, ok := axes[name]
	if !ok {
		return axis, fmt.Errorf("--scale cannot vary %q here: choose from %s", name, strings.Join(slices.Sorted(maps.Keys(axes)), ", "))
	}
	return axis, nil
}

// Sizes returns the sizes to time, rounded and in order: those asked for, or else the defaults.
func (a Axis) Sizes(asked []int) ([]int, error) {
	var sizes []int
	for _, size := range asked {
		if size < 1 || size > a.Most {
			return nil, fmt.Errorf("--sizes has %d; here each must be from 1 to %d", size, a.Most)
		}
	}
	if asked == nil {
		asked = a.Defaults
	}
	for _, size := range asked {
		sizes = append(sizes, a.Unit*max(1, min((size+a.Unit/2)/a.Unit, a.Most/a.Unit)))
	}
	slices.Sort(sizes)
	if sizes = slices.Compact(sizes); len(sizes) < 2 {
		return nil, fmt.Errorf("--scale needs two sizes or more, which here are multiples of %d up to %d", a.Unit, a.Most)
	}
	return sizes, nil
}

// geometric returns five sizes from one to another, each the same multiple of the last.
func geometric(from, to int) []int {
	const count = 5
	sizes := make([]int, count)
	for i := range sizes {
		sizes[i] = int(math.Round(float64(from) * math.Pow(float64(to)/float64(from), float64(i)/(count-1))))
	}
	return sizes
}

// span is the ratio of the largest default size to the smallest, so that each is twice the last.
const span = 16

// These are the limits of a scenario file.
const (
	maxStates       = 1_000_000
	maxObservations = 1_000_000
	maxSamples      = 10_000_000
)

// Axes implements Resizable, with the axes states, payments, observations and samples.
func (t *Incentive) Axes() map[string]Axis {
	const usualSamples = 1000 // for a problem that sums exactly
	p := t.Scenario.Incentive
	states, _, _ := p.Followers[0].Dims()
	payments, samples := resize.AllPayments(p, t.Scenario.Grid), cmp.Or(p.Samples, usualSamples)
	longest := maxObservations
	if p.Horizon > 0 {
		longest = min(longest, p.Horizon+1)
	}
	lengths := geometric(max(1, p.Observations/2), min(longest, span/2*p.Observations))
	if p.Samples == 0 { // the exact sum grows exponentially
		lengths = geometric(max(1, p.Observations/3), max(2, p.Observations))
	}
	return map[string]Axis{
		"samples": {
			How: "the number of sequences drawn", Defaults: geometric(max(1, samples/4), span/4*samples), Unit: 1, Most: maxSamples,
			Resize: t.resized(func(q *incentive.Problem, n int) error { q.Samples = n; return nil }),
		},
		"observations": {
			How: "the length of a sequence", Defaults: lengths, Unit: 1, Most: longest,
			Resize: t.resized(func(q *incentive.Problem, n int) error { q.Observations = n; return nil }),
		},
		"payments": {
			How:      "the file's payments in order, then the other states and actions, starting at 0",
			Defaults: geometric(1, len(payments)), Unit: 1, Most: len(payments),
			Resize: t.resized(func(q *incentive.Problem, n int) error { q.Payments = payments[:min(n, len(payments))]; return nil }),
		},
		"states": {
			How:      "copies of the world side by side; a follower starts in any, and only the first is paid",
			Defaults: geometric(states, span*states), Unit: states, Most: maxStates,
			Resize: t.resized(func(q *incentive.Problem, n int) (err error) {
				q.Followers, err = resize.CopyWorlds(p.Followers, max(1, n/states))
				return err
			}),
		},
	}
}

// resized returns an Axis.Resize that makes a change to a copy of the problem.
func (t *Incentive) resized(change func(q *incentive.Problem, size int) error) func(int) (Task, error) {
	return func(size int) (Task, error) {
		if size < 1 {
			return nil, fmt.Errorf("the size %d is not positive", size)
		}
		s, q := *t.Scenario, *t.Scenario.Incentive
		s.Incentive = &q
		if err := change(&q, size); err != nil {
			return nil, err
		}
		return &Incentive{&s, t.spec}, nil
	}
}

// Axes implements Resizable, with the axis agents.
func (t *Game) Axes() map[string]Axis {
	// A small game is all fixed cost, so its default sizes reach further, up to a large game.
	const large = 100_000
	agents := t.Drawn.Stage.Network.Agents()
	return map[string]Axis{"agents": {
		How:      "copies of the network on the same homes, each tied to the next by one edge",
		Defaults: geometric(agents, max(span*agents, min(span*span*agents, large))), Unit: agents, Most: model.MaxAgents,
		Resize: func(size int) (Task, error) {
			copies, err := resize.CopyNetwork(t.Drawn, max(1, size/agents))
			if err != nil {
				return nil, err
			}
			return &Game{t.Scenario, copies, t.spec}, nil
		},
	}}
}
