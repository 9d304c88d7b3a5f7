package game

import (
	"errors"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// witness adds one row, in which the route Gorgonia is compared with Autodiff. If that route cannot
// take the game, the row is skipped with the reason.
func (c *checker) witness() error {
	const name = string(Gorgonia)
	if !slices.Contains(c.game.AllRoutes(), Gorgonia) {
		return nil
	}
	c.begin(name)
	if report, err := c.compareWithGorgonia(); err != nil {
		c.Skipped = append(c.Skipped, gradcheck.Skip{Name: name, Reason: err.Error()})
	} else {
		c.Add(name, "", report)
	}
	return nil
}

// compareWithGorgonia returns the worst comparison of the two routes, over the payoffs and, without
// a penalty and under each rule, the pseudo-gradient and the gradient of the potential.
func (c *checker) compareWithGorgonia() (*gradcheck.Report, error) {
	if _, err := c.game.Evaluator(Gorgonia); err != nil { // it refuses before any work is done
		return nil, err
	}
	pair := checker{game: c.game, x: c.x, exact: []Route{Autodiff, Gorgonia}, settings: c.settings}
	if err := pair.payoffs(); err != nil {
		return nil, err
	}
	for _, g := range append(c.game.underEachRule(), c.game.withPenalty(noPenalty)) {
		routes, f, err := pair.pseudoGradients(g)
		if err != nil {
			return nil, err
		}
		if slope, err := c.gradient(g.Potential(Gorgonia)); err == nil {
			routes = append(routes, gradcheck.Route{Name: "gorgonia ∇Φ", Values: slope})
		} else if !errors.Is(err, ErrNoPotential) {
			return nil, err
		}
		r := gradcheck.Compare(routes, &c.settings)
		if r.Verdict != gradcheck.Pass {
			// Near an equilibrium a gradient is all rounding, which only the referee can tell.
			r = gradcheck.CompareGradients(f, routes, c.x, &c.settings)
		}
		pair.Add("gradients", "", r)
	}
	worst := pair.Worst()
	worst.Report.Routes = []string{string(Autodiff), string(Gorgonia)}
	if worst.Report.Verdict == gradcheck.Fail {
		worst.Report.AddNote("the %s are the first to differ", worst.Name)
	}
	return worst.Report, nil
}
