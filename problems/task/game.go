package task

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

// A Game is the Task of a game on a network.
type Game struct {
	Scenario *scenario.Scenario // as it was loaded; do not change it
	Drawn    *game.Game         // the game that the Spec's seed draws from the scenario
	spec     Spec
}

// A DrawError is the error of Load for a valid file whose game could not be drawn. Another seed may succeed.
type DrawError struct{ Err error }

func (e *DrawError) Error() string { return e.Err.Error() }
func (e *DrawError) Unwrap() error { return e.Err }

func drawGame(s *scenario.Scenario, spec Spec) (Task, error) {
	drawn, err := s.Game.Draw(spec.Seed)
	if err != nil {
		return nil, &DrawError{err}
	}
	return &Game{s, drawn, spec}, nil
}

// GameDetails are the Details of a Game.
type GameDetails struct {
	// ValueIs says what the result's value is: "potential", or "welfare" for a game that has none,
	// after "penalised" if a penalty was subtracted.
	ValueIs   string
	Welfare   float64 // the sum of the payoffs
	Violation float64 // the mean length by which an edge exceeds the radius

	gradient []float64 // nil in a solution
}

// Fields implements Details.
func (d *GameDetails) Fields() (fields []Field) {
	if d.gradient != nil {
		fields = append(fields, Field{"gradient_norm", floats.Norm(d.gradient, 2)})
	}
	return append(fields, Field{"value_is", d.ValueIs}, Field{"welfare", d.Welfare}, Field{"violation", d.Violation})
}

// Shape implements Task. It is (agents, dimensions).
func (t *Game) Shape() []int { return []int{t.Drawn.Stage.Network.Agents(), t.Drawn.Stage.Dim} }

// Start implements Task. The agents start at their homes.
func (t *Game) Start() []float64 { return slices.Clone(t.Drawn.Stage.Homes) }

// Routes implements Task.
func (t *Game) Routes() []route.Route { return commonRoutes(t.Drawn.AllRoutes()) }

// Traits serves [TraitsOf].
func (t *Game) Traits() Traits {
	return Traits{Witnesses: []route.Route{route.Gorgonia, route.Analytic, route.Autodiff}}
}

// Func implements Task. In a game with no potential, it holds the other agents at their homes.
func (t *Game) Func(by route.Route) (solvers.Objective, error) {
	f, _, err := t.Drawn.Objective(t.Drawn.Stage.Homes, game.Route(by))
	return f, err
}

// Evaluate implements Task. The value is the penalised potential or, failing that, the penalised welfare.
func (t *Game) Evaluate(_ context.Context, x []float64) (*Evaluation, error) {
	value, details, err := t.describe(t.Drawn, x)
	if err != nil {
		return nil, err
	}
	return &Evaluation{X: slices.Clone(x), Value: value, Gradient: details.gradient, Details: details}, nil
}

// noPenalty is zero everywhere.
var noPenalty = model.Penalty{Rule: model.Hinge}

// describe evaluates g, which is the drawn game under some penalty, at x.
func (t *Game) describe(g *game.Game, x []float64) (value float64, d *GameDetails, err error) {
	f, isPotential, err := g.Objective(x, game.Route(t.spec.Route))
	if err != nil {
		return 0, nil, err
	}
	d = &GameDetails{ValueIs: "welfare", gradient: make([]float64, len(x))}
	if isPotential {
		d.ValueIs = "potential"
	}
	if g.Penalty != noPenalty {
		d.ValueIs = "penalised " + d.ValueIs
	}
	if value, err = f(d.gradient, x); err != nil {
		return 0, nil, err
	}
	payoffs, err := g.Payoffs(x, game.Route(t.spec.Route))
	if err != nil {
		return 0, nil, err
	}
	d.Welfare = floats.Sum(payoffs)
	d.Violation, err = g.Violation(x)
	return value, d, err
}

// Solve implements Task. It imposes the constraints exactly, so the penalty plays no part.
func (t *Game) Solve(ctx context.Context, start []float64, monitor *Monitor) (*Solution, error) {
	settings, err := t.spec.ForEquilibrium(1, monitor)
	if err != nil {
		return nil, err
	}
	e, solveErr := t.Drawn.Solve(ctx, start, game.Route(t.spec.Route), settings)
	if e == nil {
		return nil, solveErr
	}
	solution, unpenalised := &Solution{Result: e.Result, Gains: e.Gains}, *t.Drawn
	unpenalised.Penalty = noPenalty
	if value, details, err := t.describe(&unpenalised, e.X); err != nil {
		solution.warnUndescribed(err)
	} else {
		details.gradient = nil
		solution.Value, solution.Details = value, details
	}
	for k, o := range solution.Optima {
		if solution.Optima[k].Value, _, err = t.describe(&unpenalised, o.X); err != nil {
			return nil, err
		}
	}
	return solution, solveErr
}

// Check implements Task.
func (t *Game) Check(ctx context.Context, x []float64, request *gradcheck.Request) (*Checks, error) {
	results, err := t.Drawn.CheckAll(ctx, x, t.spec.request(request))
	checks := newChecks(results)
	if err == nil {
		checks.noteSymmetry(t.Drawn.Symmetry(x))
	}
	return checks, err
}
