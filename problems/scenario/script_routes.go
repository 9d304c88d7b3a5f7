package scenario

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/solvers"
)

// Shape returns the dimensions of X. One number has the shape (1).
func (s *Script) Shape() []int {
	if shape := s.X.Shape(); len(shape) > 0 {
		return shape
	}
	return []int{1}
}

// Routes returns the script's routes. It has Analytic if it gives a Gradient of its own.
func (s *Script) Routes() []route.Route {
	if s.Gradient == nil {
		return []route.Route{route.Autodiff, route.Finite}
	}
	return []route.Route{route.Autodiff, route.Analytic, route.Finite}
}

// Func returns the objective, with its gradient by a route, as a function for one goroutine. The seed
// serves the route Finite. For a game it returns the [game.General.Deviation] from the point at, whose
// value there is the total cost and whose gradient there is the pseudo-gradient.
func (s *Script) Func(by route.Route, at []float64, seed uint64) (f solvers.Objective, err error) {
	switch by = cmp.Or(by, route.Autodiff); {
	case !slices.Contains(s.Routes(), by):
		return nil, fmt.Errorf("this script has no route %q: choose from %v", string(by), s.Routes())
	case s.Game != nil:
		f, err = s.Game.Deviation(at)
	case by == route.Autodiff:
		f, err = graph.Objective(s.Objective, s.X)
	default:
		f, err = s.valueAlone()
	}
	switch {
	case err != nil:
		return nil, err
	case by == route.Analytic:
		gradient, err := graphfunc.Values(s.Gradient, s.X)
		return withGradient(f, func(grad, x []float64) error { return gradient(grad, x) }), err
	case by == route.Finite:
		return withGradient(f, func(grad, x []float64) error {
			_, err := gradcheck.Finite(grad, nil, f, x, s.differenceSettings(x, seed))
			return err
		}), nil
	}
	return f, nil
}

// valueAlone compiles the objective with no gradient, for the routes that owe nothing to autodiff.
func (s *Script) valueAlone() (solvers.Objective, error) {
	values, err := graphfunc.Values(s.Objective, s.X)
	var value [1]float64
	return func(_, x []float64) (float64, error) {
		err := values(value[:], x)
		return value[0], err
	}, err
}

// withGradient returns the objective that has f's values and another gradient.
func withGradient(f solvers.Objective, gradient func(grad, x []float64) error) solvers.Objective {
	return func(grad, x []float64) (float64, error) {
		value, err := f(nil, x)
		if grad != nil {
			err = cmp.Or(gradient(grad, x), err)
		}
		return value, err
	}
}

// differenceSettings keeps finite differences within the script's bounds, unless x itself is outside them.
func (s *Script) differenceSettings(x []float64, seed uint64) *gradcheck.Settings {
	settings := &gradcheck.Settings{Shape: s.Shape(), Constants: s.Constants, Seed: seed}
	for _, v := range s.Variables {
		settings.Blocks = append(settings.Blocks, gradcheck.Block{Name: v.Name, Size: len(v.Of(x))})
		settings.BlockShapes = append(settings.BlockShapes, v.Shape)
	}
	if slices.Equal(s.clip(slices.Clone(x)), x) {
		settings.Lower, settings.Upper = s.Bounds.Lower, s.Bounds.Upper
	}
	return settings
}

// clip moves x within the bounds, and returns it.
func (s *Script) clip(x []float64) []float64 {
	_ = s.Bounds.Project(x) // loading has checked the bounds
	return x
}
