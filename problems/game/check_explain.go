package game

import (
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
