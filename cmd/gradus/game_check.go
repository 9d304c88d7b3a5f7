package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A gameCheck compares the routes of a game at one point.
type gameCheck struct {
	checks
	game     *game.Game
	x        []float64
	exact    []game.Route // all but finite, which is the referee
	settings gradcheck.Settings
}

func (j gameJob) check(ctx context.Context, x, claimed []float64, o *options) (*checks, error) {
	g, err := j.drawn()
	if err != nil {
		return nil, err
	}
	routes := g.Routes()
	c := &gameCheck{game: g, x: x, exact: routes[:len(routes)-1], settings: gradcheck.Settings{
		Shape: j.shape(), Seed: o.seed, Context: ctx, Budget: differenceBudget(g),
		Constants: map[string]float64{"ρ": g.Stage.Radius, "ρ²": g.Stage.Radius * g.Stage.Radius},
	}}
	stages := []func() error{c.payoffs, c.actionGradients, c.penalties}
	if o.asPrinted {
		stages = append(stages, c.printedPotential)
	}
	if claimed != nil {
		stages = append(stages, func() error { return c.claim(claimed) })
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return &c.checks, ctx.Err()
		}
	}
	c.noteSymmetry(g.Symmetry(x))
	return &c.checks, nil
}

// differenceBudget returns the evaluations for each check: fewer as the game has more terms.
func differenceBudget(g *game.Game) int {
	terms := len(g.Theta)
	if e, ok := g.Payoff.(game.Engagement); ok {
		terms = len(e.Cluster)
	}
	if len(g.Beliefs) > 0 {
		terms *= cmp.Or(g.Nodes, 256)
	}
	return min(10_000, max(100, 15_000_000/terms/(g.Stage.Network.Agents()+len(g.Stage.Network.Neighbours()))))
}

// byRoute returns what each exact route gives.
func (c *gameCheck) byRoute(values func(game.Route) ([]float64, error)) (routes []gradcheck.Route, err error) {
	for _, route := range c.exact {
		v, err := values(route)
		if err != nil {
			return nil, err
		}
		routes = append(routes, gradcheck.Route{Name: string(route), Values: v})
	}
	return routes, nil
}

// gradient returns the gradient at the point of an objective that has just been built.
func (c *gameCheck) gradient(f gradcheck.Func, err error) ([]float64, error) {
	grad := make([]float64, len(c.x))
	if err == nil {
		_, err = f(grad, c.x)
	}
	return grad, err
}

// pseudoGradients returns that of g by each exact route, and the function whose differences referee them.
func (c *gameCheck) pseudoGradients(g *game.Game) ([]gradcheck.Route, gradcheck.Func, error) {
	routes, err := c.byRoute(func(route game.Route) ([]float64, error) { return c.gradient(g.Deviation(c.x, route)) })
	if err != nil {
		return nil, nil, err
	}
	f, err := g.Deviation(c.x, game.Autodiff)
	return routes, f, err
}

func (c *gameCheck) add(name, equation string, report *gradcheck.Report) {
	c.rows = append(c.rows, checkRow{name: name, equation: equation, report: report})
}

func (c *gameCheck) payoffs() error {
	routes, err := c.byRoute(func(route game.Route) ([]float64, error) { return c.game.Payoffs(c.x, route) })
	if len(routes) > 1 {
		c.add("payoffs", "1", gradcheck.Compare(routes, nil))
	}
	return err
}

func (c *gameCheck) actionGradients() error {
	routes, f, err := c.pseudoGradients(withPenalty(c.game, noPenalty))
	if err == nil {
		c.add("action gradients", "5", gradcheck.CompareGradients(f, routes, c.x, &c.settings))
	}
	return err
}

// penalties checks all three rules. Where there is a potential, its gradients join the
// comparison and its differences are the referee, which tests Definition 5 as well.
func (c *gameCheck) penalties() error {
	for _, rule := range []model.Rule{model.Augmented, model.Squared, model.Hinge} {
		// A multiplier of zero would switch two of the rules off.
		g := withPenalty(c.game, model.Penalty{Rule: rule, Start: cmp.Or(c.game.Penalty.Start, 2)})
		routes, f, err := c.pseudoGradients(g)
		if err != nil {
			return err
		}
		name := "penalised gradients"
		slopes, err := c.byRoute(func(route game.Route) ([]float64, error) { return c.gradient(g.Potential(route)) })
		for _, slope := range slopes {
			routes = append(routes, gradcheck.Route{Name: slope.Name + " ∇Φ", Values: slope.Values})
		}
		if err == nil {
			name = "penalised potential"
			f, err = g.Potential(game.Autodiff)
		}
		if err != nil && !errors.Is(err, game.ErrNoPotential) {
			return err
		}
		c.add(fmt.Sprintf("%s (%v)", name, rule), "11", gradcheck.CompareGradients(f, routes, c.x, &c.settings))
	}
	return nil
}

// printedPotential tests eq. 9, which says that the gradient of Σfₙ is the pseudo-gradient.
func (c *gameCheck) printedPotential() error {
	g, settings := withPenalty(c.game, noPenalty), c.settings
	f, isPotential, err := gameObjective(g, game.Autodiff, c.x)
	right, err := c.gradient(f, err)
	if err != nil {
		return err
	}
	welfare, err := g.Welfare()
	printed, err := c.gradient(welfare, err)
	if err != nil {
		return err
	}
	if isPotential {
		settings.Terms = map[string]gradcheck.Func{"pairwise payoffs": difference(welfare, f)}
	}
	routes := []gradcheck.Route{{Name: "autodiff", Values: right}, {Name: "as printed", Values: printed}}
	c.add("Σf as the potential", "9", gradcheck.CompareGradients(f, routes, c.x, &settings))
	return nil
}

// difference returns the objective f − g.
func difference(f, g gradcheck.Func) gradcheck.Func {
	return func(grad, x []float64) (float64, error) {
		other := append([]float64(nil), grad...)
		a, errA := f(grad, x)
		b, errB := g(other, x)
		floats.Sub(grad, other)
		return a - b, cmp.Or(errA, errB)
	}
}

// claim judges a claim to be the gradient that eval gives.
func (c *gameCheck) claim(claimed []float64) error {
	f, _, err := gameObjective(c.game, game.Autodiff, c.x)
	trusted, err := c.gradient(f, err)
	if err == nil {
		c.add("claimed", "11", gradcheck.CheckVector(f, claimed, trusted, c.x, &c.settings))
	}
	return err
}

// noteSymmetry says whether a game has a potential. Neither answer is a failure.
func (c *checks) noteSymmetry(s game.Symmetry, err error) {
	note := fmt.Sprintf("The game has no potential: the Jacobian of its pseudo-gradient is not symmetric between players %d and %d (asymmetry %.2g).",
		s.Players[0], s.Players[1], s.Asymmetry)
	if s.HasPotential() {
		note = "The game has a potential: the Jacobian of its pseudo-gradient is symmetric here and at the points tried nearby."
	}
	if err != nil {
		note = fmt.Sprintf("Whether the game has a potential could not be tested: %v.", err)
	} else {
		c.fields = append(c.fields, field{"has_potential", s.HasPotential()}, field{"asymmetry", s.Asymmetry})
	}
	c.notes = append(c.notes, note)
}
