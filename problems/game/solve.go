package game

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/graphfunc"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/solvers"
)

// An Equilibrium is the result of a solve, with its certificate.
type Equilibrium struct {
	solvers.Result

	// Gains holds what each player could gain by a local best response while the others
	// keep still. All are near zero at a local Nash equilibrium. It is nil if the solve did
	// not converge, and NaN for the agents of a large network that were not examined.
	Gains []float64
}

// LargestGain returns the most that an examined player could gain, and how many were examined.
func (e *Equilibrium) LargestGain() (gain float64, examined int) {
	for _, g := range e.Gains {
		if !math.IsNaN(g) {
			gain, examined = max(gain, g), examined+1
		}
	}
	return gain, examined
}

func solve(ctx context.Context, conditions solvers.Game, players []solvers.Player, start []float64, settings *solvers.Settings) (*Equilibrium, error) {
	result, err := solvers.Equilibrium(ctx, conditions, start, settings)
	if result == nil {
		return nil, err
	}
	e := &Equilibrium{Result: *result}
	if err != nil {
		return e, err
	}
	if e.Gains, err = solvers.Gains(ctx, conditions, players, e.X, 1); err != nil {
		return e, fmt.Errorf("certifying the equilibrium: %w", err)
	}
	return e, nil
}

// Solve finds a variational equilibrium (Definitions 2 and 4) from start, or from the homes
// if that is nil, and certifies it. It needs no potential, and imposes the constraints
// exactly, so the penalty plays no part. The multipliers follow the edges.
// A solve that falls short returns its best point with the error.
func (g *Game) Solve(ctx context.Context, route Route, start []float64, settings *solvers.Settings) (*Equilibrium, error) {
	if route == Finite {
		return nil, errFiniteTooSlow
	}
	t, err := g.table(route, false)
	if err != nil {
		return nil, err
	}
	if start == nil {
		start = g.Stage.Homes
	}
	if err := g.checkPoint(nil, start); err != nil {
		return nil, err
	}
	conditions, err := t.conditions()
	if err != nil {
		return nil, err
	}
	return solve(ctx, conditions, t.players(), start, settings)
}

// conditions states the game for the solvers, whose players minimise.
func (t *table) conditions() (conditions solvers.Game, err error) {
	conditions.Set = actionSet(t.Stage)
	conditions.Gradient = func(dst, x []float64) error {
		_, err := t.play(dst, x)
		floats.Scale(-1, dst)
		return err
	}
	compiled := sync.OnceValues(t.jacobian) // only Newton's method asks for it
	conditions.Jacobian = func(dst, x []float64) error {
		j, err := compiled()
		if err == nil {
			err = j.dense(dst, x)
			floats.Scale(-1, dst)
		}
		return err
	}
	x := graph.Var("x", t.Stage.Network.Agents(), t.Stage.Dim)
	conditions.Constraints, err = graphfunc.Constraints(x, []*graph.Expr{proximity(t.edges(x))})
	return conditions, err
}

// actionSet returns the product of the agents' regions.
func actionSet(s *model.Stage) solvers.Set {
	count := s.Network.Agents()
	switch r := s.Region.(type) {
	case model.Box:
		return solvers.Box{Lower: slices.Repeat(r.Min, count), Upper: slices.Repeat(r.Max, count)}
	case model.Ball:
		return slices.Repeat(solvers.Product{{Size: s.Dim, Set: solvers.Ball{Center: r.Centre, Radius: r.Radius}}}, count)
	}
	return nil
}

// players returns the agents' costs. Each evaluates the whole game, so in a large one only
// a seeded sample of agents get theirs.
func (t *table) players() []solvers.Player {
	const allUpTo, fewest = 500, 8
	players := slices.Repeat([]solvers.Player{{Size: t.Stage.Dim}}, len(t.payoffs))
	examined := min(len(players), max(fewest, allUpTo*allUpTo/len(players)))
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(len(players))[:examined] {
		players[n].Cost = func(x []float64) (float64, error) {
			_, err := t.play(nil, x)
			return -t.payoffs[n], err
		}
	}
	return players
}
