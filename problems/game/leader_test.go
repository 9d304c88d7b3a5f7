package game_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/solvers"
)

// tetheredPair is game A within a radius. Under the rates (−q, q) its agents stand at ±min((2 − q)/6, ρ/2), and
// at ±s the welfare is −2(1 − s)² − 8s².
func tetheredPair(radius float64) *game.Game {
	return &game.Game{Stage: path(radius, 1, -1), Payoff: game.Quadratic{Gain: list(0), Anchor: list(1), Coupling: list(1)}, Theta: list(0)}
}

func randomRates(count int, deviation float64, seed uint64) []float64 {
	rates, rng := make([]float64, count), rand.New(rand.NewPCG(seed, 7))
	for i := range rates {
		rates[i] = deviation * rng.NormFloat64()
	}
	return rates
}

func TestLeaderOfGameAHasItsClosedForm(t *testing.T) {
	const q, s = 0.5, (2 - 0.5) / 6
	l := &game.Leader{Game: tetheredPair(5), Cost: game.PaymentCost{L1: 0.1, L2: 0.2, Paid: 0.3}}
	value := -2*(1-s)*(1-s) - 8*s*s - 0.1*2*q - 0.2*2*q*q - 0.3*2*q*q/6
	slope := (20*s-4)/6 - 0.1*2 - 0.2*4*q - 0.3*4*q/6
	for _, route := range l.Routes() {
		o := must(l.Evaluate(t.Context(), list(-q, q), route))
		near(t, string(route)+": the actions", o.Actions, list(s, -s), 1e-14)
		near(t, string(route)+": J, the money and the unpaid welfare", list(o.Value, o.Paid, o.UnpaidWelfare), list(value, q*q/3, -16.0/9), 1e-13)
		near(t, string(route)+": the gradient", o.Gradient, list(-slope/2, slope/2), 1e-10)
	}
}

func TestLeaderFindsTheBestPaymentsOfGameA(t *testing.T) {
	inf := math.Inf(1)
	welfare := func(s float64) float64 { return -2*(1-s)*(1-s) - 8*s*s }
	for name, c := range map[string]struct {
		radius float64
		leader game.Leader
		want   []float64
		value  float64
	}{
		"free":                 {5, game.Leader{}, list(-0.8, 0.8), -1.6},
		"level while taut":     {0.5, game.Leader{}, list(-0.8, 0.8), -1.6},
		"cost L2":              {5, game.Leader{Cost: game.PaymentCost{L2: 5.0 / 36}}, list(-0.4, 0.4), welfare(1.6/6) - 0.32*5/36},
		"cost L1":              {5, game.Leader{Cost: game.PaymentCost{L1: 1.0 / 9}}, list(-0.4, 0.4), welfare(1.6/6) - 0.8/9},
		"too dear to pay":      {5, game.Leader{Cost: game.PaymentCost{L1: 1}}, list(0, 0), -16.0 / 9},
		"budget":               {5, game.Leader{Budget: 1}, list(-0.5, 0.5), welfare(0.25)},
		"a rate that is fixed": {5, game.Leader{Budget: 1, Payments: []game.Payment{{Agents: []int{0}, Start: -0.5, Min: -0.5, Max: -0.5}, {Agents: []int{1}, Max: inf}}}, list(-0.5, 0.5), welfare(0.25)},
		"on a kink": { // pushing the agents apart pays until the edge is taut, at q = −1
			1, game.Leader{Cost: game.PaymentCost{L2: 0.01}, Objective: func(p game.Play) *graph.Expr { return ops.Sum(ops.Mul(p.Home, p.Actions)) }},
			list(1, -1), 0.98,
		},
	} {
		c.leader.Game = tetheredPair(c.radius)
		for _, route := range []game.Route{game.Autodiff, game.Analytic} {
			d, err := c.leader.Solve(t.Context(), nil, route, &solvers.Settings{Starts: 1, Tolerance: 1e-8})
			if err != nil {
				t.Fatalf("%s by %s: %v", name, route, err)
			}
			near(t, name+": the payments", d.X, c.want, 1e-6)
			near(t, name+": J and the best welfare", list(d.Value, d.Planner.Welfare), list(c.value, -1.6), 1e-8)
			if share, ok := d.GapClosed(); name == "budget" && (!ok || math.Abs(share-55.0/64) > 1e-7) {
				t.Errorf("the budget closes %g of the gap, want 55/64", share)
			}
		}
	}
}

// A rate p on a quadratic game moves the home by p/2a, so the closed form of the unpaid game serves.
func TestLeaderOfAQuadraticGameHasItsClosedForm(t *testing.T) {
	for seed := range uint64(4) {
		g := randomGames(seed + 3)["uneven"]
		g.Stage.Radius = 100
		q, moved, rates := model.Quadratic(g.Payoff.(game.Quadratic)), *g.Stage, randomRates(len(g.Stage.Homes), 2, seed)
		moved.Homes = floats.AddScaledTo(make([]float64, len(rates)), g.Stage.Homes, 0.5/q.Anchor[0], rates)
		o := must((&game.Leader{Game: g}).Evaluate(t.Context(), rates, game.Autodiff))
		near(t, "the equilibrium", o.Actions, must(analytic.Equilibrium(&moved, q, g.Theta)), 1e-12)
	}
}

func TestLeaderRoutesAgreeWithDifferences(t *testing.T) {
	var taut, confined int
	for _, seed := range []uint64{2, 3, 4, 6} {
		for name, g := range randomGames(seed) {
			if name == "quadratic" {
				continue // a special case of uneven
			}
			stage, dim := *g.Stage, g.Stage.Dim
			all := func(v float64) []float64 { return slices.Repeat(list(v), dim) }
			g.Stage, stage.Radius = &stage, 0.7
			stage.Region = []model.Region{nil, model.Box{Lower: all(1), Upper: all(2.2)}, model.Ball{Centre: all(1.5), Radius: 0.8}}[seed/2%3]
			l := &game.Leader{Game: g, Cost: game.PaymentCost{L1: 0.1, L2: 0.05, Paid: 0.2}}
			if seed == 3 {
				g.Beliefs, g.Nodes = []belief.Belief{must(belief.Gamma(g.Theta, g.Theta))}, 4
			}
			if seed == 4 {
				l.Objective = func(p game.Play) *graph.Expr {
					return ops.Add(ops.Sum(ops.Tanh(p.Payoffs)), ops.Sum(ops.Mul(ops.Square(p.Rates), ops.Sub(p.Actions, p.Unpaid))))
				}
			}
			rates := randomRates(len(stage.Homes), 0.5, seed)
			table, err := l.CheckAll(t.Context(), rates, nil)
			if err != nil {
				t.Fatalf("%s, seed %d: %v", name, seed, err)
			}
			if worst := table.Worst(); table.Verdict() != gradcheck.Pass || len(table.Stages) != 4 {
				t.Errorf("%s, seed %d, %s: %v", name, seed, worst.Name, worst.Report)
			}
			o := must(l.Evaluate(t.Context(), rates, game.Analytic))
			if slices.Max(o.Multipliers) > 0 {
				taut++
			}
			if seed/2 == 1 && slices.Max(o.Actions) > 2.2-1e-12 {
				confined++
			}
		}
	}
	if taut < 4 || confined < 2 {
		t.Errorf("only %d games had a taut edge, and %d an agent on a bound", taut, confined)
	}
}

// Differences over short steps see any slack that the inner solve leaves in a taut edge.
func TestLeaderValueIsExactForTinyPayments(t *testing.T) {
	const step = 1e-7 // at which one unit in the last place of the welfare is a slope of 6e-7
	f, grad := must((&game.Leader{Game: spiral()}).Func(t.Context(), game.Analytic)), make([]float64, 190)
	unpaid, differences := must(f(grad, make([]float64, 190))), make([]float64, 190)
	for i := range grad {
		rates := make([]float64, 190)
		rates[i] = step
		differences[i] = (must(f(nil, rates)) - unpaid) / step
	}
	near(t, "the differences", differences, grad, 2e-5)
}

func TestLeaderCheckCallsAKinkAKinkAndFailsAWrongClaim(t *testing.T) {
	l := &game.Leader{Game: tetheredPair(0.5)}
	worst := must(l.CheckAll(t.Context(), list(-0.5, 0.5), nil)).Worst().Report
	if worst.Reason != gradcheck.Kink || !strings.Contains(worst.Note, "the edge between agents 0 and 1") {
		t.Errorf("where the edge is only just taut, the check gives %v", worst)
	}
	// This is the gradient of the welfare in the actions, as if the agents did not react to each other.
	table := must(l.CheckAll(t.Context(), list(-2, 2), &gradcheck.Request{Claimed: list(2, -2)}))
	if table.Verdict() != gradcheck.Fail || table.Worst().Name != "claimed" {
		t.Errorf("a wrong claim gives %v", table.Worst().Report)
	}
}

// doubleWell is one agent with the payoff −(x² − 1)², who rests at 1. Its equilibria under a rate p are the stable
// roots of 4x(x² − 1) = p, of which the one near 1 ends at p = −8/√27.
func doubleWell() *game.Game {
	own := func(a game.Agents) *graph.Expr { return ops.Neg(ops.Square(ops.Sub(ops.Square(a.X), graph.Scalar(1)))) }
	return &game.Game{Stage: path(1, 0.9), Payoff: payoff{own: own}, Theta: list(0)}
}

func TestLeaderFollowsTheEquilibriumThatPlayReaches(t *testing.T) {
	l := &game.Leader{Game: doubleWell(), Objective: func(p game.Play) *graph.Expr { return p.Actions }}
	f, grad := must(l.Func(t.Context(), game.Autodiff)), list(0)
	for _, x := range list(0.6, -1.16, 0.58, 3, -40, 0.6) { // no call may depend on an earlier one
		value := must(f(grad, list(4*x*(x*x-1))))
		near(t, "the action and its slope", list(value, grad[0]), list(x, 1/(12*x*x-4)), 1e-8)
	}
}

func TestLeaderSaysWhenTheBestPaymentsLieAtAJump(t *testing.T) {
	// The leader wants the agent at 0.3, which it passes only as it falls into the other well.
	l := &game.Leader{Game: doubleWell(), Objective: func(p game.Play) *graph.Expr { return ops.Neg(ops.Square(ops.Sub(p.Actions, graph.Scalar(0.3)))) }}
	d, err := l.Solve(t.Context(), nil, game.Autodiff, nil)
	if !errors.Is(err, solvers.ErrNotConverged) || d.Status != solvers.Stalled {
		t.Fatalf("the solve ends with %v", err)
	}
	// The certificate tries actions a few thousandths away, and so refuses any nearer to the brink.
	near(t, "the action", d.Outcome.Actions, list(1/math.Sqrt(3)), 0.01)
}

func TestLeaderWithNoBestPaymentsDiverges(t *testing.T) {
	l := &game.Leader{Game: tetheredPair(0.5), Objective: func(p game.Play) *graph.Expr { return ops.Sum(p.Actions) }}
	if d, err := l.Solve(t.Context(), nil, game.Autodiff, nil); !errors.Is(err, solvers.ErrNotConverged) || d.Status != solvers.Diverged {
		t.Errorf("the solve ends with %v", err)
	}
}

// On a line, agents who crowd to the two ends of their tethers make the edges of a cycle redundant.
func TestLeaderWithRedundantConstraints(t *testing.T) {
	for seed, radius := range map[uint64]float64{54: 0.2, 60: 0.7} {
		g := randomGames(seed)["coverage"]
		if g.Stage.Radius = radius; seed == 60 {
			g.Stage.Region = model.Ball{Centre: list(1.5), Radius: 0.8}
		}
		table := must((&game.Leader{Game: g}).CheckAll(t.Context(), randomRates(len(g.Stage.Homes), 2, seed), nil))
		if table.Verdict() != gradcheck.Pass {
			t.Errorf("seed %d: %v", seed, table.Worst().Report)
		}
	}
}

func TestLeaderFollowsAnEquilibriumThatPlayWouldLeave(t *testing.T) {
	// With fₙ = −xₙ² + 3x₁x₂, the only equilibrium solves 2x₁ − 3x₂ = p₁ and 2x₂ − 3x₁ = p₂.
	g := &game.Game{Stage: path(100, 0, 0), Theta: list(0), Payoff: payoff{
		own:  func(a game.Agents) *graph.Expr { return ops.Neg(ops.Square(a.X)) },
		pair: func(p game.Pairs) *graph.Expr { return ops.Scale(ops.Mul(p.X, p.Y), 3) },
	}}
	near(t, "the equilibrium", must((&game.Leader{Game: g}).Evaluate(t.Context(), list(1, 0), game.Autodiff)).Actions, list(-0.4, -0.6), 1e-12)
}

func TestLeaderSaysWhyThereIsNoValue(t *testing.T) {
	// Agents who only want to be together may be so anywhere, and a payment to both sends them off for ever.
	together := func(p game.Pairs) *graph.Expr { return ops.Neg(ops.Square(ops.Sub(p.X, p.Y))) }
	l := &game.Leader{Game: &game.Game{Stage: path(5, 1, -1), Payoff: payoff{pair: together}, Theta: list(0)}}
	for _, route := range l.Routes() {
		if _, err := l.Evaluate(t.Context(), list(0, 0), route); err == nil || !strings.Contains(err.Error(), "not locally unique") {
			t.Errorf("a line of equilibria gives %v", err)
		}
		if _, err := l.Evaluate(t.Context(), list(1, 1), route); !errors.Is(err, solvers.ErrNotConverged) {
			t.Errorf("a game with no equilibrium gives %v", err)
		}
	}
	for _, bad := range []*game.Leader{
		{}, {Game: tetheredPair(1), Budget: -1}, {Game: tetheredPair(1), Cost: game.PaymentCost{L2: math.NaN()}},
		{Game: tetheredPair(1), Payments: []game.Payment{{Agents: []int{2}}}},
		{Game: tetheredPair(1), Payments: []game.Payment{{Agents: []int{0}, Start: 2, Min: 2, Max: 3}}, Budget: 1},
		{Game: tetheredPair(1), Objective: func(p game.Play) *graph.Expr { return p.Actions }},
	} {
		if _, err := bad.Solve(t.Context(), nil, game.Autodiff, nil); err == nil {
			t.Errorf("%+v was solved", bad)
		}
	}
}

func TestLeaderDoesNotDependOnTheUnits(t *testing.T) {
	for _, c := range [][2]float64{{1e-6, 1}, {1e6, 1}, {1, 1e-4}, {1e-3, 1e4}} {
		weight, length := c[0], c[1]
		g := &game.Game{Stage: path(0.5*length, length, -length), Theta: list(0), Payoff: game.Quadratic{Gain: list(0), Anchor: list(weight), Coupling: list(weight)}}
		d, err := (&game.Leader{Game: g}).Solve(t.Context(), nil, game.Autodiff, &solvers.Settings{Starts: 1})
		if err != nil {
			t.Fatalf("in the units %v: %v", c, err)
		}
		near(t, "the payments in their units", list(d.X[0]/weight/length, d.X[1]/weight/length), list(-0.8, 0.8), 1e-4)
	}
}

func TestInterruptedLeaderReturnsItsBestPoint(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	l := &game.Leader{Game: scattered(50, 1), Cost: game.PaymentCost{L2: 0.1}}
	d, err := l.Solve(ctx, nil, game.Analytic, &solvers.Settings{Progress: func(p solvers.Progress) {
		if p.Iteration == 30 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || d.Status != solvers.Canceled || d.Value <= d.Outcome.UnpaidWelfare {
		t.Fatalf("the solve ends with %v, at %+v", err, d.Result)
	}
	near(t, "J", list(d.Value), list(must(l.Evaluate(t.Context(), d.X, game.Autodiff)).Value), 1e-10)
}

// BenchmarkLeader sets the gradient through a game of 10,000 agents beside the solve of that game, with no
// payments and with large ones. Every figure includes compilation and the solve for the unpaid equilibrium.
func BenchmarkLeader(b *testing.B) {
	l := &game.Leader{Game: scattered(10_000, 1)}
	none, rates := l.Start(), randomRates(len(l.Game.Stage.Homes), 0.3, 1)
	measure := func(name string, work func(ctx context.Context)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work(b.Context())
			}
		})
	}
	measure("solve-unpaid", func(ctx context.Context) { must(l.Game.Solve(ctx, nil, game.Autodiff, nil)) })
	measure("gradient-unpaid", func(ctx context.Context) { must(l.Evaluate(ctx, none, game.Autodiff)) })
	measure("solve-paid", func(ctx context.Context) { must(must(l.Func(ctx, game.Autodiff))(nil, rates)) })
	measure("gradient-paid", func(ctx context.Context) { must(l.Evaluate(ctx, rates, game.Autodiff)) })
}
