package game

import (
	"errors"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/diagnose"
)

// explain looks for the faulty step behind a claim to be the pseudo-gradient, if that has failed.
func (c *checker) explain(r *gradcheck.Report, settings *gradcheck.Settings) {
	if r.Verdict != gradcheck.Fail {
		return
	}
	c.begin("the faulty step")
	g, x := c.game, c.game.actions("x")
	problem := diagnose.Problem{Y: ops.Sum(g.expectedPayoffs(x, ops.StopGradient(x), true)), Vars: []*graph.Expr{x}}
	diagnose.Explain(r, problem, diagnose.Claim{At: c.x, Values: c.request.Claimed, Rounding: c.request.Rounding, Func: c.request.Claim}, settings)
}

// explain looks for the faulty step behind a claim to be the gradient of the leader's J, if that has failed.
func (r *reaction) explain(report *gradcheck.Report, payments []float64, request *gradcheck.Request, settings *gradcheck.Settings) {
	if report.Verdict != gradcheck.Fail {
		return
	}
	request.Begin("the faulty step")
	at, err := r.follow(r.ctx, payments, nil)
	if err != nil {
		report.AddNote("the search for the faulty step stopped: %v", err)
		return
	}
	active, multipliers := r.activeAt(at)
	p, slopes := graph.Var("payments", len(payments)), make([]float64, len(payments))
	r.chargeL1(slopes, payments)
	value, _ := r.implicitGraph(active, p, graph.Const(at.X, r.Game.Stage.Network.Agents(), r.Game.Stage.Dim), graph.Const(multipliers))
	problem := diagnose.Problem{Y: ops.Add(value, ops.Sum(ops.Mul(graph.Const(slopes), p))), Vars: []*graph.Expr{p}}
	claim := diagnose.Claim{At: payments, Values: request.Claimed, Rounding: request.Rounding}
	if request.Claim != nil {
		claim.Func = func(dst, elsewhere []float64) error { // the graph holds only while the same constraints bind
			there, err := r.follow(r.ctx, elsewhere, nil)
			if err != nil {
				return err
			}
			if binding, _ := r.activeAt(there); !slices.Equal(binding, active) {
				return errors.New("other constraints bind")
			}
			return request.Claim(dst, elsewhere)
		}
	}
	diagnose.Explain(report, problem, claim, settings)
}
