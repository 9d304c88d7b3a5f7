package game

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/game/model"
)

// routeTolerance is the relative error allowed between routes, as in gradcheck.Compare.
const routeTolerance = 1e-8

// A checker compares the routes of a game at one point.
type checker struct {
	gradcheck.Table
	game     *Game
	x        []float64
	exact    []Route // all of Routes but Finite, which is the referee
	request  *gradcheck.Request
	settings gradcheck.Settings
}

// CheckAll compares the routes at x, with finite differences as the referee: the payoffs, their
// gradients, and the penalised gradients under each rule. A further row compares the route Gorgonia
// with Autodiff in all of these; it is skipped if the game is too large for that route.
//
// A claim is taken to be the gradient of [Game.Objective]. If the check is interrupted, it returns
// the stages that it finished along with the error.
func (g *Game) CheckAll(ctx context.Context, x []float64, request *gradcheck.Request) (*gradcheck.Table, error) {
	if err := g.Validate(); err != nil {
		return nil, err
	}
	if err := g.checkPoint(nil, x); err != nil {
		return nil, err
	}
	request = cmp.Or(request, &gradcheck.Request{})
	exact := slices.DeleteFunc(g.Routes(), func(r Route) bool { return r == Finite })
	c := &checker{game: g, x: x, exact: exact, request: request, settings: gradcheck.Settings{
		Shape: []int{g.Stage.Network.Agents(), g.Stage.Dim}, Seed: request.Seed, Context: ctx, Budget: g.differenceBudget(),
		Constants: map[string]float64{"ρ": g.Stage.Radius, "ρ²": g.Stage.Radius * g.Stage.Radius},
	}}
	c.settings.Tolerance = max(routeTolerance, request.Tolerance)
	stages := []func() error{c.payoffs, c.actionGradients, c.penalties}
	if request.AsPrinted {
		stages = append(stages, c.printedPotential)
	}
	if request.Claimed != nil {
		stages = append(stages, c.claim)
	}
	for _, stage := range append(stages, c.witness) {
		if err := stage(); err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			c.Stop(err)
			return &c.Table, err
		}
	}
	return &c.Table, nil
}

// begin reports that a stage begins.
func (c *checker) begin(stage string) { c.settings.Progress = c.request.Begin(stage) }

// differenceBudget returns the evaluations for each comparison: fewer as the game has more terms.
func (g *Game) differenceBudget() int {
	const (
		work         = 15_000_000 // terms evaluated in one comparison, which keeps it to about a second
		fewest, most = 100, 10_000
		defaultNodes = 256 // see Game.Nodes
	)
	terms := len(g.Theta)
	if e, ok := g.Payoff.(Engagement); ok {
		terms = len(e.Cluster)
	}
	if len(g.Beliefs) > 0 {
		terms *= cmp.Or(g.Nodes, defaultNodes)
	}
	agentsAndLinks := g.Stage.Network.Agents() + len(g.Stage.Network.Neighbours())
	return min(most, max(fewest, work/terms/agentsAndLinks))
}

// underEachRule returns the game under each of the three rules of penalty.
func (g *Game) underEachRule() (games []*Game) {
	const standIn = 2 // for a multiplier of zero, which would switch two of the rules off
	for _, rule := range []model.Rule{model.Augmented, model.Squared, model.Hinge} {
		games = append(games, g.withPenalty(model.Penalty{Rule: rule, Start: cmp.Or(g.Penalty.Start, standIn)}))
	}
	return games
}

// byRoute returns what each exact route gives.
func (c *checker) byRoute(values func(Route) ([]float64, error)) (routes []gradcheck.Route, err error) {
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
func (c *checker) gradient(f gradcheck.Func, err error) ([]float64, error) {
	grad := make([]float64, len(c.x))
	if err == nil {
		_, err = f(grad, c.x)
	}
	return grad, err
}

// pseudoGradients returns that of g by each exact route, and the function whose differences referee them.
func (c *checker) pseudoGradients(g *Game) ([]gradcheck.Route, gradcheck.Func, error) {
	routes, err := c.byRoute(func(route Route) ([]float64, error) { return c.gradient(g.Deviation(c.x, route)) })
	if err != nil {
		return nil, nil, err
	}
	f, err := g.Deviation(c.x, Autodiff)
	return routes, f, err
}

func (c *checker) payoffs() error {
	routes, err := c.byRoute(func(route Route) ([]float64, error) { return c.game.Payoffs(c.x, route) })
	if len(routes) > 1 {
		c.Add("payoffs", "1", gradcheck.Compare(routes, nil))
	}
	return err
}

func (c *checker) actionGradients() error {
	c.begin("action gradients")
	routes, f, err := c.pseudoGradients(c.game.withPenalty(noPenalty))
	if err == nil {
		c.Add("action gradients", "5", gradcheck.CompareGradients(f, routes, c.x, &c.settings))
	}
	return err
}

// penalties checks all three rules. Where there is a potential, its gradients join the
// comparison and its differences are the referee, which tests Definition 5 as well.
func (c *checker) penalties() error {
	for _, g := range c.game.underEachRule() {
		rule := g.Penalty.Rule
		c.begin(fmt.Sprintf("the %v penalty", rule))
		routes, f, err := c.pseudoGradients(g)
		if err != nil {
			return err
		}
		name := "penalised gradients"
		slopes, err := c.byRoute(func(route Route) ([]float64, error) { return c.gradient(g.Potential(route)) })
		for _, slope := range slopes {
			routes = append(routes, gradcheck.Route{Name: slope.Name + " ∇Φ", Values: slope.Values})
		}
		if err == nil {
			name = "penalised potential"
			f, err = g.Potential(Autodiff)
		}
		if err != nil && !errors.Is(err, ErrNoPotential) {
			return err
		}
		c.Add(fmt.Sprintf("%s (%v)", name, rule), "11", gradcheck.CompareGradients(f, routes, c.x, &c.settings))
	}
	return nil
}

// printedPotential tests eq. 9, which says that the gradient of Σfₙ is the pseudo-gradient.
func (c *checker) printedPotential() error {
	c.begin("as printed")
	g, settings := c.game.withPenalty(noPenalty), c.settings
	f, isPotential, err := g.Objective(c.x, Autodiff)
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
	c.Add("Σf as the potential", "9", gradcheck.CompareGradients(f, routes, c.x, &settings))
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

// claim judges a claim to be the gradient of Objective.
func (c *checker) claim() error {
	c.begin("claimed")
	f, _, err := c.game.Objective(c.x, Autodiff)
	trusted, err := c.gradient(f, err)
	if err == nil {
		settings := c.settings
		settings.Tolerance = c.request.Tolerance
		r := gradcheck.CheckVector(f, c.request.Claimed, trusted, c.x, &settings)
		r.AllowRounding(c.request.Rounding)
		c.explain(r, &settings)
		c.Add("claimed", "11", r)
	}
	return err
}
