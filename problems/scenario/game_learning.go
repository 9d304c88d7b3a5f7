package scenario

import (
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/game/model"
)

func (g *Game) decodeLearning(root node) {
	penalty, s := root.get("penalty").only("rule", "start"), &g.Learning
	s.Penalty.Rule = model.Rule(penalty.get("rule").or("augmented").choice("augmented", "quadratic", "hinge"))
	s.Penalty.Start = penalty.get("start").or(0).nonNegative()
	s.Steps = root.get("steps").or(60).count(1, learn.MaxSteps)

	n := root.get("learning").only("policy", "move", "reach", "communication", "loss", "dropout", "rejoin", "curvature", "reference", "theta",
		"alpha", "beta", "delay", "jitter", "pace", "outage", "repair", "feature_bound")
	policies := []string{"thompson", "greedy", "ucb", "epsilon-greedy", "full"}
	s.Policy = learn.Policy(policies[n.get("policy").or("thompson").choice(policies...)])
	s.BestResponse = n.get("move").or("gradient").choice("gradient", "best-response") == 1
	s.Reach = n.get("reach").or(0.5).share()
	s.Silent = n.get("communication").or(true).choice("true", "false", "on", "off", "yes", "no")%2 == 1
	s.Loss = n.get("loss").or(0).probability()
	s.Dropout = n.get("dropout").or(0).probability()
	s.Rejoin = n.get("rejoin").or(0).probability()
	s.Delay = n.get("delay").or(0).count(0, learn.MaxSteps)
	s.Jitter = n.get("jitter").or(0).count(0, learn.MaxSteps)
	s.Pace = n.get("pace").or(1).share()
	s.Outage = n.get("outage").or(0).probability()
	s.Repair = n.get("repair").or(0).probability()
	s.Alpha, s.Beta = n.get("alpha").schedule(), n.get("beta").schedule()
	if s.Alpha != nil && s.BestResponse {
		n.get("alpha").fail("it is the size of a gradient step, and best responses take none; set learning.reach instead")
	}
	s.TrackBeliefs = true
	if s.ReferenceSteps = n.get("reference").or(2000).count(0, learn.MaxSteps); s.ReferenceSteps == 0 {
		s.ReferenceSteps = -1
	}
	if curvature := n.get("curvature"); curvature.present() {
		g.curvature = curvature.positive()
	}
	if features := n.get("feature_bound"); features.present() {
		g.features = features.positive()
	}
	g.drawTheta = n.get("theta").or("fixed").choice("fixed", "prior") == 1
	if g.drawTheta && len(g.beliefs) > 1 {
		n.get("theta").fail("θ can be drawn from the prior only if all agents have the same one")
	}
}

func (n node) share() float64 {
	return n.numberWhere("a share above 0 and at most 1", func(v float64) bool { return 0 < v && v <= 1 })
}

// schedule reads step sizes: a constant, or {start, power, span}. It returns nil if n is absent.
func (n node) schedule() *learn.Schedule {
	switch {
	case !n.present():
		return nil
	case !n.isMapping():
		return &learn.Schedule{Start: n.numberWhere("a step size of zero or more, or {start, power, span}", func(v float64) bool { return v >= 0 })}
	}
	n.only("start", "power", "span")
	return &learn.Schedule{Start: n.get("start").nonNegative(), Power: n.get("power").or(0).nonNegative(), Span: n.get("span").or(1).positive()}
}
