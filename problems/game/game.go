package game

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/stock"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/route"
)

// A Game is played by agents on a network. Its methods compile what they need and leave
// it unchanged. Each function that they return serves one goroutine at a time.
type Game struct {
	Stage  *model.Stage
	Payoff Payoff
	Theta  []float64 // the true θ

	// Penalty enters the penalised potential and pseudo-gradient, with every edge's
	// multiplier at its start. For none, use the hinge rule from zero.
	Penalty model.Penalty

	// Beliefs, if not nil, holds one belief for all agents or one for each. Each agent's
	// payoff is then its expectation under its own belief (eq. 3), and not that at Theta.
	Beliefs []belief.Belief
	// Nodes is the budget of each belief's quadrature. Zero means 256.
	Nodes int
}

// A Route is a way to a gradient.
//
// It holds the values of [route.Route], and converts to and from that type.
type Route route.Route

// The routes of a network game. The empty route means Autodiff.
const (
	Autodiff = Route(route.Autodiff) // reverse mode on the payoff's graph
	Analytic = Route(route.Analytic) // the formulas of package analytic, for the payoffs that ship
	Finite   = Route(route.Finite)   // extrapolated differences of the graph's values
	Gorgonia = Route(route.Gorgonia) // gorgonia's own ops, for the payoffs that ship and a small network
)

var errFiniteTooSlow = errors.New("the route finite is too slow to take at every step: use autodiff or analytic")

// Routes returns the routes that the game's payoff has on a network of any size.
func (g *Game) Routes() []Route {
	if parameters(g.Payoff) == nil {
		return []Route{Autodiff, Finite}
	}
	return []Route{Autodiff, Analytic, Finite}
}

// AllRoutes is Routes followed by Gorgonia, for the payoffs that ship. That route refuses a large
// game, with an error, as soon as it is asked for.
func (g *Game) AllRoutes() []Route {
	if parameters(g.Payoff) == nil {
		return g.Routes()
	}
	return append(g.Routes(), Gorgonia)
}

// Validate returns the first fault in the game's data. Faults in the graph of a payoff
// surface when it is compiled.
func (g *Game) Validate() error {
	if g == nil || g.Payoff == nil {
		return errors.New("the game has no payoff")
	}
	if err := cmp.Or(g.Stage.Validate(), g.Penalty.Validate()); err != nil {
		return err
	}
	if len(g.Theta) == 0 || slices.ContainsFunc(g.Theta, notFinite) {
		return errors.New("θ must hold one or more finite numbers; give a single 0 if the payoff does not use it")
	}
	if n := g.Stage.Network.Agents(); len(g.Beliefs) > 1 && len(g.Beliefs) != n {
		return fmt.Errorf("there are %d beliefs: give one, or one for each of the %d agents", len(g.Beliefs), n)
	}
	for n, b := range g.Beliefs {
		if b == nil || b.Len() != len(g.Theta) {
			return fmt.Errorf("belief %d is not over the %d entries of θ", n, len(g.Theta))
		}
	}
	if p := parameters(g.Payoff); p != nil {
		return p.Validate(g.Stage, len(g.Theta))
	}
	return nil
}

func notFinite(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }

// ready is Validate, and also checks that the payoff has the route.
func (g *Game) ready(route Route) error {
	if err := g.Validate(); err != nil {
		return err
	}
	if route != "" && !slices.Contains(g.AllRoutes(), route) {
		return fmt.Errorf("this game has no route %q: choose from %v", string(route), g.AllRoutes())
	}
	return nil
}

// Evaluator returns each agent's payoff and gradient as a function of what the agent sees,
// with no penalty. It is what learn.World needs.
func (g *Game) Evaluator(route Route) (model.Evaluator, error) {
	if err := g.ready(route); err != nil {
		return nil, err
	}
	switch route {
	case Analytic:
		return analytic.Evaluator(g.Stage, parameters(g.Payoff), len(g.Theta))
	case Gorgonia:
		return stock.Evaluator(g.Stage, parameters(g.Payoff), len(g.Theta))
	case Finite:
		return nil, errFiniteTooSlow
	}
	return g.views().evaluator(false)
}

// checkPoint returns an error unless x, and grad if it is not nil, hold all agents' actions.
func (g *Game) checkPoint(grad, x []float64) error {
	if size := len(g.Stage.Homes); len(x) != size || grad != nil && len(grad) != size {
		return fmt.Errorf("the game has %d variables (%d agents in %d dimensions), but was given %d",
			size, g.Stage.Network.Agents(), g.Stage.Dim, wrongLength(size, len(x), len(grad)))
	}
	return nil
}

func wrongLength(want, first, second int) int {
	if first != want {
		return first
	}
	return second
}
