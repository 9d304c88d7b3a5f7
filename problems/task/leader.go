package task

import (
	"context"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task/internal/resize"
	"github.com/gradus-go/gradus/solvers"
)

// A Leader is the Task of a leader who pays the agents of a game on a network. Its variables are the
// payments, and its value is maximised.
type Leader struct {
	Scenario *scenario.Scenario // as it was loaded; do not change it
	Drawn    *game.Leader       // with the game that the Spec's seed draws from the scenario
	spec     Spec
}

func drawLeader(s *scenario.Scenario, spec Spec) (Task, error) {
	drawn, err := s.Game.DrawLeader(spec.Seed)
	if err != nil {
		return nil, &DrawError{err}
	}
	return &Leader{s, drawn, spec}, nil
}

// LeaderDetails are the Details of a Leader.
type LeaderDetails struct {
	*game.Outcome
	// Design is nil in an evaluation. It has the best welfare, and the share of the gap to it that is closed.
	Design *game.Design
}

// Fields implements Details.
func (d *LeaderDetails) Fields() []Field {
	fields := []Field{{"cost", d.Cost}, {"paid", d.Paid}, {"unpaid_welfare", d.UnpaidWelfare}, {"welfare", d.Welfare}}
	if d.Design != nil && d.Design.Planner != nil {
		best, bestIs := d.Design.Planner, "local"
		if best.Global {
			bestIs = "global"
		}
		fields = append(fields, Field{"best_welfare", best.Welfare}, Field{"best_is", bestIs})
		if share, ok := d.Design.GapClosed(); ok {
			fields = append(fields, Field{"gap_closed", share})
		}
		fields = append(fields, Field{"best_actions", best.Actions})
	}
	fields = append(fields, Field{"actions", d.Actions}, Field{"unpaid_actions", d.UnpaidActions}, Field{"kinks", append([]string{}, d.Kinks...)})
	if d.Design == nil { // a Solution has these itself
		fields = append(appendVector(fields, "multipliers", d.Multipliers), Field{"largest_gain", slices.Max(d.Gains)})
	}
	return fields
}

// Shape implements Task.
func (t *Leader) Shape() []int { return t.Drawn.Shape() }

// Start implements Task.
func (t *Leader) Start() []float64 { return t.Drawn.Start() }

// Routes implements Task.
func (t *Leader) Routes() []route.Route { return commonRoutes(t.Drawn.Routes()) }

// Traits serves [TraitsOf].
func (t *Leader) Traits() Traits {
	return Traits{Witnesses: slices.DeleteFunc([]route.Route{route.Analytic, route.Autodiff}, func(r route.Route) bool { return CheckRoute(t, r) != nil })}
}

// Func implements Task. It finds the unpaid equilibrium once, and each call follows the agents from there.
func (t *Leader) Func(by route.Route) (solvers.Objective, error) {
	return t.Drawn.Func(context.Background(), game.Route(by))
}

// Evaluate implements Task.
func (t *Leader) Evaluate(ctx context.Context, x []float64) (*Evaluation, error) {
	o, err := t.Drawn.Evaluate(ctx, x, game.Route(t.spec.Route))
	if err != nil {
		return nil, err
	}
	e := &Evaluation{X: slices.Clone(x), Value: o.Value, Gradient: o.Gradient, Details: &LeaderDetails{Outcome: o}}
	if len(o.Kinks) > 0 {
		e.Warnings = append(e.Warnings, fmt.Sprintf("the value has a kink here and so no one gradient: %s is only just active", o.Kinks[0]))
	}
	return e, nil
}

// Solve implements Task. The solution's multipliers and gains are those of the agents' equilibrium.
func (t *Leader) Solve(ctx context.Context, start []float64, monitor *Monitor) (*Solution, error) {
	settings, err := t.spec.ForMinimize(t.Drawn.DefaultStarts(), monitor)
	if err != nil {
		return nil, err
	}
	d, err := t.Drawn.Solve(ctx, start, game.Route(t.spec.Route), settings)
	if d == nil {
		return nil, err
	}
	solution := &Solution{Result: d.Result, Gains: d.Outcome.Gains, Details: &LeaderDetails{d.Outcome, d}}
	solution.Multipliers = d.Outcome.Multipliers
	if d.NoPlanner != nil {
		solution.warnUndescribed(fmt.Errorf("the best welfare was not found: %w", d.NoPlanner))
	}
	return solution, err
}

// Check implements Task.
func (t *Leader) Check(ctx context.Context, x []float64, request *gradcheck.Request) (*Checks, error) {
	results, err := t.Drawn.CheckAll(ctx, x, t.spec.request(request))
	return newChecks(results), err
}

// Axes implements Resizable, with the axis agents.
func (t *Leader) Axes() map[string]Axis {
	agents := t.Drawn.Game.Stage.Network.Agents()
	return map[string]Axis{"agents": {
		How:      "copies of the network and of its payments on the same homes, each tied to the next by one edge",
		Defaults: geometric(agents, span*agents), Unit: agents, Most: model.MaxAgents,
		Resize: func(size int) (Task, error) {
			copies, err := resize.CopyLeader(t.Drawn, max(1, size/agents))
			if err != nil {
				return nil, err
			}
			return &Leader{t.Scenario, copies, t.spec}, nil
		},
	}}
}
