package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

func init() {
	kinds = append(kinds, func(s *scenario.Scenario, o *options) job {
		if s.Game == nil {
			return nil
		}
		return gameJob{s, sync.OnceValues(func() (*game.Game, error) { return s.Game.Draw(o.seed) })}
	})
}

// A gameJob is a game on a network. The methods that cannot return the error of drawing
// it leave that to those that can.
type gameJob struct {
	*scenario.Scenario
	drawn func() (*game.Game, error) // the game of --seed
}

func (j gameJob) shape() []int {
	if g, err := j.drawn(); err == nil {
		return []int{g.Stage.Network.Agents(), g.Stage.Dim}
	}
	return nil
}

func (j gameJob) start() []float64 {
	if g, err := j.drawn(); err == nil {
		return slices.Clone(g.Stage.Homes)
	}
	return nil
}

func (j gameJob) routes() []string {
	if g, err := j.drawn(); err == nil {
		return names(g.Routes())
	}
	return names([]game.Route{game.Autodiff, game.Analytic, game.Finite})
}

func (j gameJob) objective(route string, _ uint64) (solvers.Objective, error) {
	g, err := j.drawn()
	if err != nil {
		return nil, err
	}
	f, _, err := gameObjective(g, game.Route(route), g.Stage.Homes)
	return f, err
}

// maxDifferenced is the most variables whose whole gradient is taken by differences.
const maxDifferenced = 4000

// gameObjective returns a function whose gradient at x is the penalised pseudo-gradient:
// the penalised potential if one can be written, and otherwise the sum of penalised payoffs.
func gameObjective(g *game.Game, route game.Route, x []float64) (f solvers.Objective, isPotential bool, err error) {
	if route == game.Finite && len(x) > maxDifferenced {
		return nil, false, fmt.Errorf("differences in %d variables are past the limit of %d; check takes them in random directions", len(x), maxDifferenced)
	}
	if f, err = g.Potential(route); !errors.Is(err, game.ErrNoPotential) {
		return f, true, err
	}
	f, err = g.Deviation(x, route)
	return f, false, err
}

// withPenalty returns a copy of g under another penalty.
func withPenalty(g *game.Game, penalty model.Penalty) *game.Game {
	changed := *g
	changed.Penalty = penalty
	return &changed
}

var noPenalty = model.Penalty{Rule: model.Hinge}

// A standing describes a point of a game.
type standing struct {
	value, welfare, violation float64
	valueIs                   string
	gradient                  []float64
}

func standingAt(g *game.Game, route game.Route, x []float64) (s standing, err error) {
	f, isPotential, err := gameObjective(g, route, x)
	if err != nil {
		return s, err
	}
	if s.valueIs = "welfare"; isPotential {
		s.valueIs = "potential"
	}
	if g.Penalty != noPenalty {
		s.valueIs = "penalised " + s.valueIs
	}
	s.gradient = make([]float64, len(x))
	if s.value, err = f(s.gradient, x); err != nil {
		return s, err
	}
	payoffs, err := g.Payoffs(x, route)
	if err != nil {
		return s, err
	}
	s.welfare = floats.Sum(payoffs)
	s.violation, err = g.Violation(x)
	return s, err
}

func (s standing) fields() record {
	return record{{"value_is", s.valueIs}, {"welfare", s.welfare}, {"violation", s.violation}}
}

func (j gameJob) eval(x []float64, o *options) (*result, error) {
	g, err := j.drawn()
	if err != nil {
		return nil, err
	}
	s, err := standingAt(g, game.Route(o.route), x)
	if err != nil {
		return nil, err
	}
	norm := floats.Norm(s.gradient, 2)
	fields := append(record{{"x", x}, {"value", s.value}, {"gradient", s.gradient}, {"gradient_norm", norm}}, s.fields()...)
	return &result{fields: fields, figures: pointFigures(g, x, s.gradient), text: func(w io.Writer) {
		fmt.Fprintf(w, "agents\t%d, on %d edges\n", g.Stage.Network.Agents(), len(g.Stage.Network.Edges()))
		fmt.Fprintf(w, "value\t%.10g, the %s (%v rule, λ = %g)\n", s.value, s.valueIs, g.Penalty.Rule, g.Penalty.Start)
		fmt.Fprintf(w, "pseudo-gradient\t%s\nits norm\t%.10g\n", numbers(s.gradient), norm)
		fmt.Fprintf(w, "welfare\t%.10g\nviolation\t%.10g\n", s.welfare, s.violation)
	}}, nil
}

func (j gameJob) solve(ctx context.Context, start []float64, o *options) (*result, error) {
	g, err := j.drawn()
	if err != nil {
		return nil, err
	}
	settings, watch, err := o.settings(1, true)
	if err != nil {
		return nil, err
	}
	e, solveErr := g.Solve(ctx, start, game.Route(o.route), settings)
	watch.done()
	if e == nil {
		return nil, solveErr
	}
	s, err := standingAt(withPenalty(g, noPenalty), game.Route(o.route), e.X)
	if err != nil {
		o.warnUndescribed(err)
		return &result{fields: solvedGame(e), text: func(w io.Writer) {
			printStatus(w, j.Name, &e.Result)
			fmt.Fprintf(w, "actions\t%s\n", numbers(e.X))
			printCertificate(w, e)
		}}, solveErr
	}
	e.Value = s.value
	figures := equilibriumFigures(g, game.Route(o.route), watch, e)
	return &result{fields: append(solvedGame(e), s.fields()...), figures: figures, text: func(w io.Writer) {
		printStatus(w, j.Name, &e.Result)
		fmt.Fprintf(w, "actions\t%s\n", numbers(e.X))
		printCertificate(w, e)
		if s.valueIs != "welfare" {
			fmt.Fprintf(w, "%s\t%.10g\n", s.valueIs, s.value)
		}
		fmt.Fprintf(w, "welfare\t%.10g\nviolation\t%.2g\n", s.welfare, s.violation)
	}}, solveErr
}

// solvedGame returns the fields that every solve of a game has.
func solvedGame(e *game.Equilibrium) record {
	if len(e.Gains) == 0 {
		return solved(&e.Result)
	}
	return append(solved(&e.Result), field{"gains", e.Gains}, field{"largest_gain", slices.Max(e.Gains)})
}

// printCertificate writes an equilibrium's multipliers and the most that a player could gain.
func printCertificate(w io.Writer, e *game.Equilibrium) {
	if len(e.Multipliers) > 0 {
		fmt.Fprintf(w, "multipliers\t%s\n", numbers(e.Multipliers))
	}
	if len(e.Gains) > 0 {
		fmt.Fprintf(w, "largest gain\t%.1e, from a local best response by any of the %d players\n", slices.Max(e.Gains), len(e.Gains))
	}
}
