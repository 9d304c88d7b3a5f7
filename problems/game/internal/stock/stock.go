// Package stock writes the built-in network games with gorgonia's own ops, and has gorgonia.Grad
// differentiate them. It shares no arithmetic and no derivative with the other routes.
//
// It offers what package analytic does, under the same names and signatures: [Evaluator] for the
// payoffs and the pseudo-gradient, [Penalised] to subtract the penalties from them, and [Potential].
// An evaluator takes each agent's θ from its views, so expectations under beliefs can be built on it.
//
// The network is held in dense matrices, so large games are refused.
package stock

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	builtin "github.com/gradus-go/gradus/internal/stock"
	"github.com/gradus-go/gradus/problems/game/model"
)

// ErrTooLarge is wrapped by the error for a game that is refused for its size.
var ErrTooLarge = errors.New("the game is too large for the route gorgonia")

var errNotFinite = errors.New("a payoff or its gradient by gorgonia's ops is NaN or infinite: look at the size of the actions and of θ")

const (
	// maxEntries bounds one matrix, at 64 MiB. It admits a tree of about 2,000 agents.
	maxEntries = 1 << 23

	// maxDim bounds the coordinates of an action. Each adds nodes to the graph, and gorgonia
	// compiles in quadratic time.
	maxDim = 64
)

// checkSize refuses a game whose matrices would be too large. They have a row for each agent or arc,
// and a column for each agent or for each of the given number of centres or targets.
func checkSize(s *model.Stage, points int) error {
	agents := s.Network.Agents()
	rows, cols := max(agents, len(s.Network.Neighbours())), max(agents, points, s.Dim)
	switch {
	case float64(rows)*float64(cols) > maxEntries:
		return fmt.Errorf("%w: it needs a dense %d×%d matrix, and the limit is %d entries; use the route autodiff",
			ErrTooLarge, rows, cols, maxEntries)
	case s.Dim > maxDim:
		return fmt.Errorf("%w: an action has %d coordinates, and the limit is %d; use the route autodiff", ErrTooLarge, s.Dim, maxDim)
	}
	return nil
}

// Evaluator returns the payoffs fₙ and the pseudo-gradient (∇ₙfₙ) of p on s, for a θ of k entries.
// Calls from several goroutines take turns.
func Evaluator(s *model.Stage, p model.Parameters, k int) (model.Evaluator, error) {
	f, err := newPayoff(s, p, k)
	if err != nil {
		return nil, err
	}
	arcs := newArcs(s.Network)
	return evaluator(s, func(v views) builtin.Node { return f.payoffs(v, arcs) }, k), nil
}

// Penalised turns an evaluator of the payoffs fₙ on s into one of Jₙ = fₙ − Σₘ P (eq. 11), with every
// multiplier at the penalty's start.
func Penalised(s *model.Stage, evaluate model.Evaluator, penalty model.Penalty) model.Evaluator {
	err := cmp.Or(s.Validate(), penalty.Validate())
	if err == nil {
		err = checkSize(s, 0)
	}
	if err != nil {
		return func(_, _ []float64, _ model.Views) error { return err }
	}
	arcs, agents := newArcs(s.Network), s.Network.Agents()
	penalties := evaluator(s, func(v views) builtin.Node {
		return arcs.sum(edgePenalty(penalty, s.Radius, squaredDistance(arcs.ofOwner(v.own), v.neighbours)))
	}, 1)
	unusedTheta := make([]float64, agents)
	return func(payoffs, gradient []float64, v model.Views) error {
		if err := evaluate(payoffs, gradient, v); err != nil {
			return err
		}
		costs, forces := slices.Clone(payoffs), slices.Clone(gradient)
		v.Theta = unusedTheta
		if err := penalties(costs, forces, v); err != nil {
			return err
		}
		floats.Sub(payoffs, costs)
		floats.Sub(gradient, forces)
		return checkFinite(payoffs, gradient)
	}
}

// views are model.Views in a graph.
type views struct{ own, theta, neighbours builtin.Node }

// evaluator runs a formula that gives a column of payoffs. An agent's own action enters no payoff but
// its own, since its neighbours see a copy. So the gradient of their sum is the pseudo-gradient.
func evaluator(s *model.Stage, formula func(views) builtin.Node, k int) model.Evaluator {
	f := builtin.NewFunction(func(args []builtin.Node) builtin.Node { return formula(views{args[0], args[1], args[2]}) })
	agents := s.Network.Agents()
	var turn sync.Mutex
	return func(payoffs, gradient []float64, v model.Views) error {
		if err := v.Fits(s, k, payoffs, gradient); err != nil {
			return err
		}
		if len(v.Neighbours) == 0 {
			v.Neighbours = make([]float64, s.Dim) // for the placeholder among the arcs
		}
		turn.Lock()
		defer turn.Unlock()
		own := builtin.Matrix(v.Own, agents, s.Dim)
		result := f.Call(own, builtin.Matrix(v.Theta, agents, k), builtin.Matrix(v.Neighbours, len(v.Neighbours)/s.Dim, s.Dim))
		copy(payoffs, result.Data)
		return differentiate(gradient, result, own)
	}
}

// Potential returns the penalised potential as an objective for one goroutine, with every multiplier
// at the penalty's start:
//
//	Φ(x) = Σₙ uₙ(xₙ; θ) + Σ_E [ψ(xₙ, xₘ) − P(g, λ)].
func Potential(s *model.Stage, p model.Parameters, theta []float64, penalty model.Penalty) (func(grad, x []float64) (float64, error), error) {
	f, err := newPayoff(s, p, len(theta))
	if err = cmp.Or(err, penalty.Validate()); err != nil {
		return nil, err
	}
	terms, isSeparable := f.(separable)
	q, isQuadratic := p.(model.Quadratic)
	if isAsymmetric := isQuadratic && slices.Min(q.Coupling) != slices.Max(q.Coupling); !isSeparable || isAsymmetric {
		return nil, errors.New("the payoff is no sum of own and symmetric pairwise terms, so it has no potential")
	}
	agents, edges := s.Network.Agents(), newLinks(s.Network.Agents(), s.Network.Edges())
	thetas := builtin.Matrix(slices.Repeat(theta, agents), agents, len(theta))
	potential := builtin.NewFunction(func(args []builtin.Node) builtin.Node {
		x := args[0]
		squared := squaredDistance(edges.ofOwner(x), edges.ofOther(x))
		shared := terms.pair(squared, edges).Sub(edgePenalty(penalty, s.Radius, squared))
		return terms.own(x, x.Const(thetas)).Add(edges.sum(shared)).Sum()
	})
	return func(grad, x []float64) (float64, error) {
		if size := len(s.Homes); len(x) != size || grad != nil && len(grad) != size {
			return 0, fmt.Errorf("the game has %d variables, but x has %d and its gradient %d", size, len(x), len(grad))
		}
		actions := builtin.Matrix(x, agents, s.Dim)
		value := potential.Call(actions)
		if value.Err != nil {
			return 0, value.Err
		}
		return value.Data[0], differentiate(grad, value, actions)
	}, nil
}

// differentiate sets grad, unless it is nil, to the gradient of Σy in x, and checks that all is finite.
func differentiate(grad []float64, y, x *builtin.Value) error {
	if y.Err != nil {
		return y.Err
	}
	if grad != nil {
		gradient, err := builtin.Gradient(y, slices.Repeat([]float64{1}, len(y.Data)), x)
		if err != nil {
			return err
		}
		copy(grad, gradient)
	}
	return checkFinite(y.Data, grad)
}

func checkFinite(values, gradient []float64) error {
	if !builtin.Finite(values) || !builtin.Finite(gradient) {
		return errNotFinite
	}
	return nil
}
