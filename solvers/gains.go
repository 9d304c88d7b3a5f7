package solvers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A Player owns the Size variables of a game that follow those of the player before.
type Player struct {
	Size int
	// Cost is the player's cost, as a function of all the game's variables.
	// If it is nil the player is not examined, and its gain is NaN.
	Cost func(x []float64) (float64, error)
}

// Gains returns how much each player can cut its cost at x by a local best response,
// within the set and the shared constraints, while the others keep still. All are
// near zero just where x is a local Nash equilibrium. An unbounded gain is +Inf.
//
// Each response descends from two opposite perturbations of x, drawn from the seed,
// so that a player who sits on a maximum or saddle is found out. A constraint that x
// breaks may be broken as much, but no more. If some response does not converge, its
// gain is a lower bound, and the gains come with an error that wraps [ErrNotConverged].
func Gains(ctx context.Context, game Game, players []Player, x []float64, seed uint64) ([]float64, error) {
	_, err := new(Settings).checked(x)
	if err := cmp.Or(err, game.check()); err != nil {
		return nil, err
	}
	r, err := newResponder(game, players, x)
	if err != nil {
		return nil, err
	}
	var shortfall error
	gains, rng := make([]float64, len(players)), newRand(seed)
	for i, player := range players {
		r.from, r.to, gains[i] = r.to, r.to+player.Size, math.NaN()
		if player.Cost == nil {
			continue
		}
		if gains[i], err = r.gain(ctx, player, randomDirection(rng, player.Size)); err != nil {
			err = fmt.Errorf("best response of player %d: %w", i, err)
			if !errors.Is(err, ErrNotConverged) {
				return nil, err
			}
			shortfall = cmp.Or(shortfall, err)
		}
	}
	return gains, shortfall
}

// A responder poses the problem of the player who owns x[from:to].
type responder struct {
	game       Game
	x          []float64
	from, to   int
	violation  []float64 // max(0, g(x)), or g(x) for an equality
	moved, all []float64 // x with the player's move, and a gradient in all variables
}

func newResponder(game Game, players []Player, x []float64) (*responder, error) {
	sizes := make(Product, len(players))
	for i, p := range players {
		sizes[i].Size = p.Size
	}
	if err := sizes.check(len(x)); err != nil {
		return nil, fmt.Errorf("solvers: the players' variables: %w", err)
	}
	inside := slices.Clone(x)
	if err := checkAndProject(shapeOf(game.Set), inside); err != nil {
		return nil, err
	}
	const outside = 1e-6 // relative; a point that was printed and read back may miss the set by less
	for i, v := range x {
		if d := math.Abs(inside[i] - v); d > outside*max(1, math.Abs(v)) {
			return nil, fmt.Errorf("solvers: x lies %.3g outside the game's set: project it first", d)
		}
	}
	r := &responder{game: game, x: inside, violation: make([]float64, game.Constraints.count()), moved: slices.Clone(inside), all: make([]float64, len(x))}
	if err := game.Constraints.values(r.violation, inside); err != nil {
		return nil, fmt.Errorf("solvers: %w", err)
	}
	for j, g := range r.violation {
		r.violation[j] = game.Constraints.positivePart(j, g)
	}
	return r, nil
}

func (r *responder) with(own []float64) []float64 {
	copy(r.moved[r.from:r.to], own)
	return r.moved
}

// gain returns the most that the player saves by descending from either side of x along the direction.
func (r *responder) gain(ctx context.Context, player Player, direction []float64) (gain float64, shortfall error) {
	const (
		tolerance  = 1e-8 // looser than the default, since near a minimum the value is far more accurate than x
		iterations = 2000 // a response starts near its solution, and there are two for each player
	)
	own := r.x[r.from:r.to]
	defer r.with(own)
	set, err := r.set()
	if err != nil {
		return 0, err
	}
	cost := r.objective(player)
	before, err := cost(nil, own)
	if err := finiteOr(err, []float64{before}); err != nil {
		return 0, err
	}
	floats.Mul(direction, perturbationSizes(cost, shapeOf(set), own, before))
	var failures []error
	for _, h := range []float64{probeLength, -probeLength} {
		start := floats.AddScaledTo(make([]float64, len(own)), own, h, direction)
		best, err := Minimize(ctx, cost, start, &Settings{
			Set: set, Constraints: r.constraints(), Tolerance: tolerance, MaxIterations: iterations,
		})
		switch {
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case best == nil: // The cost may be undefined on one side of x.
			failures = append(failures, err)
			continue
		case best.Status == Diverged && indifferent(cost, own, start):
			continue
		case best.Status == Diverged:
			return math.Inf(1), nil
		case best.knownFeasible():
			gain = max(gain, before-best.Value-r.savedByViolation(best))
		}
		shortfall = cmp.Or(shortfall, err)
	}
	if len(failures) == 2 {
		return 0, failures[0]
	}
	return gain, shortfall
}

// perturbationSizes returns a size for each of a player's variables, whose cost is value at x:
// |x_i|, or if that is less the move that changes the cost by about 1 + |value|, up to 1.
func perturbationSizes(cost Objective, set shape, x []float64, value float64) []float64 {
	gradient := func(dst, x []float64) error {
		_, err := cost(dst, x)
		return finiteOr(err, dst)
	}
	sizes, grad := slices.Repeat([]float64{1}, len(x)), make([]float64, len(x))
	if gradient(grad, x) == nil {
		for i, curvature := range newScaling(set, x).measureMetric(gradient, x, grad) {
			sizes[i] = min(1, math.Sqrt((1+math.Abs(value))/curvature))
		}
	}
	for i, v := range x {
		sizes[i] = max(sizes[i], math.Abs(v))
	}
	return sizes
}

// indifferent reports whether a cost has one slope at x and nearby, and that is zero but for the
// error in the others' actions, as for a player of a bilinear game.
func indifferent(cost Objective, x, nearby []float64) bool {
	here, there := make([]float64, len(x)), make([]float64, len(x))
	_, errHere := cost(here, x)
	_, errThere := cost(there, nearby)
	if errHere != nil || errThere != nil {
		return false
	}
	linear := slices.Equal(here, there)
	return linear && floats.Norm(here, math.Inf(1)) <= defaultTolerance
}

// savedByViolation returns what a response has saved by overstepping the constraints within its
// tolerance: to first order, the excess at the price of the multipliers.
func (r *responder) savedByViolation(response *Result) float64 {
	excess := make([]float64, len(r.violation))
	if r.constraints().values(excess, response.X) != nil {
		return 0
	}
	for j, g := range excess {
		excess[j] = r.game.Constraints.positivePart(j, g)
	}
	return floats.Dot(response.Multipliers, excess)
}

// set returns the player's section of the game's set.
func (r *responder) set() (Set, error) {
	var blocks Product
	var failure error
	eachFactor(shapeOf(r.game.Set), 0, len(r.x), func(s factor, from, to int) {
		if first, last := max(from, r.from), min(to, r.to); first < last {
			section, err := s.section(r.x[from:to], first-from, last-from)
			blocks, failure = append(blocks, Block{last - first, section}), cmp.Or(failure, err)
		}
	})
	return blocks, failure
}

func (r *responder) objective(player Player) Objective {
	return func(grad, own []float64) (float64, error) {
		if grad != nil {
			clear(r.all)
			if err := r.game.Gradient(r.all, r.with(own)); err != nil {
				return 0, err
			}
			copy(grad, r.all[r.from:r.to])
		}
		return player.Cost(r.with(own))
	}
}

func (r *responder) constraints() *Constraints {
	shared := r.game.Constraints
	if shared.count() == 0 {
		return nil
	}
	return &Constraints{
		Count: shared.Count, Equalities: shared.Equalities,
		Values: func(dst, own []float64) error {
			err := shared.Values(dst, r.with(own))
			floats.Sub(dst, r.violation)
			return err
		},
		Gradient: func(dst, own, lambda []float64) error {
			clear(r.all)
			err := shared.Gradient(r.all, r.with(own), lambda)
			copy(dst, r.all[r.from:r.to])
			return err
		},
	}
}
