package scenario

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops/diagnose"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
)

// explainDerivation looks for the faulty step of the script's own gradient.
func (c *scriptCheck) explainDerivation(r *gradcheck.Report) {
	if r.Verdict != gradcheck.Fail {
		return
	}
	gradient, err := graphfunc.Values(c.script.Gradient, c.script.X)
	claimed := make([]float64, len(c.x))
	if err == nil && gradient(claimed, c.x) == nil { // the check has reported any error
		c.explain(r, diagnose.Claim{Values: claimed, Func: func(dst, x []float64) error { return gradient(dst, x) }})
	}
}

// explain looks for the faulty step behind a claim at the point, if that has failed.
func (c *scriptCheck) explain(r *gradcheck.Report, claim diagnose.Claim) {
	if r.Verdict != gradcheck.Fail || c.fault != nil {
		return
	}
	c.begin("the faulty step")
	settings := *c.settings
	settings.Tolerance, settings.Terms = c.request.Tolerance, map[string]gradcheck.Func{}
	for name := range c.script.Terms { // it matters only whether the script names them
		settings.Terms[name] = nil
	}
	y := c.script.Objective
	if g := c.script.Game; g != nil {
		y = graphfunc.OwnCosts(c.script.X, g.Players, g.Cost, g.AllCosts)
	}
	claim.At = slices.Clone(c.x)
	diagnose.Explain(r, diagnose.Problem{Y: y, Vars: []*graph.Expr{c.script.X}}, claim, &settings)
}
