package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
)

// This file gives the operator products their derivatives past the first. The engines compute only
// the value and the gradient, so the forward algorithm is stated again as a Scan, which has them all.

// VJP differentiates the gradient of the recursion.
func (b productBackward) VJP(h, _ *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	p := b.forward
	g, result, params := args[0], args[1], args[2:5]
	var sequences *graph.Expr
	if p.language == nil {
		sequences = args[5]
		h = Mul(h, p.checkRecursion(g, result, params, sequences))
	} else {
		sequences = p.listSequences()
	}
	if bad := failed(h, sequences); bad != nil {
		return cotangents(wanted, func(int) *graph.Expr { return bad })
	}

	// The result only says which sequences are possible. The recursion accounts for how it varies.
	at := slices.Concat(args[:5], []*graph.Expr{sequences})
	pulled := p.gradient(at, b.wanted).pullBack(at, onlyWanted(b.packing().unpack(h), b.wanted),
		[]bool{wanted[0], false, wanted[2], wanted[3], wanted[4], false})
	return cotangents(wanted, func(i int) *graph.Expr {
		if i < len(pulled) && pulled[i] != nil {
			return pulled[i]
		}
		return zerosLike(args[i])
	})
}

// onlyWanted keeps those of the three parameters' expressions that are wanted.
func onlyWanted(exprs []*graph.Expr, wanted [3]bool) (kept []*graph.Expr) {
	for i, e := range exprs {
		if wanted[i] {
			kept = append(kept, e)
		}
	}
	return kept
}

// gradient returns the cotangents of the wanted parameters as a function of inputs shaped like the
// given ones: the cotangent, the result, the three parameters and the sequences.
func (p *product) gradient(like []*graph.Expr, wanted [3]bool) (f body) {
	for _, e := range like {
		f.inputs = append(f.inputs, graph.Var("parameter", e.Shape()...))
	}
	g, result, params, sequences := f.inputs[0], f.inputs[1], f.inputs[2:5], f.inputs[5]
	held := make([]*graph.Expr, len(params))
	for i, param := range params {
		held[i] = Where(p.isPinned(i, param), graph.Scalar(0), param)
	}
	value := keepIf(isFinite(result), p.recursion(held, sequences))
	f.outputs = graph.VJP([]*graph.Expr{value}, []*graph.Expr{g}, onlyWanted(params, wanted))
	return f
}

// isPinned is 1 where the i-th parameter is a zero that no variable moves.
func (p *product) isPinned(i int, param *graph.Expr) *graph.Expr {
	if p.pinned[i] == nil {
		return graph.Scalar(0)
	}
	marks := make([]float64, len(p.pinned[i]))
	for k, pinned := range p.pinned[i] {
		if pinned {
			marks[k] = 1
		}
	}
	return keepIf(graph.Const(marks, param.Shape()...), Equal(param, graph.Scalar(0)))
}

// recursion returns what the product does, by the forward algorithm on all types and sequences at
// once. For log-likelihoods each belief is normalised, and an impossible sequence gets a finite
// value that means nothing. An exact product is a polynomial, and is left as one.
func (p *product) recursion(params []*graph.Expr, sequences *graph.Expr) *graph.Expr {
	one, inLogs := graph.Scalar(1), p.language == nil
	// By type, symbol and state. A last symbol, which every state emits, stands for a blank.
	emissions := Concat(1, Transpose(Reshape(params[1], p.Types, p.States, p.Symbols), 0, 2, 1), Broadcast(one, p.Types, 1, p.States))
	start := Broadcast(Reshape(params[2], p.Types, 1, p.States), p.Types, p.count, p.States)
	floor := p.beliefFloor(params)
	last, logScales := Scan(func(belief, step *graph.Expr) (next, logScale *graph.Expr) {
		symbols, continues := Index(step, 0, 0), Reshape(Index(step, 0, 1), p.count, 1)
		belief = Mul(belief, Take(emissions, 1, symbols))
		if inLogs {
			total := Reshape(Sum(belief, 2), p.Types, p.count, 1)
			scale := Where(total, total, one)
			belief, logScale = Div(belief, scale), Log(scale)
			belief = Where(Less(Abs(belief), floor), graph.Scalar(0), belief)
		}
		return Where(continues, p.advance(belief, params[0]), belief), logScale
	}, start, p.steps(sequences))
	shape, _ := p.Shape(nil)
	if inLogs {
		return Reshape(Sum(logScales, 0), shape...)
	}
	return Reshape(Sum(last, 2), shape...)
}

// beliefFloor returns the share of a belief below which the recursion drops a state. The cotangent of
// a state that has faded, as in a left-to-right model, could overflow and then meet its zero.
//
// The floor is 0 if a probability that varies is itself tiny, since the slope in that one passes
// through such states.
func (p *product) beliefFloor(params []*graph.Expr) *graph.Expr {
	const (
		faded = 1e-250 // leaves room for a cotangent of 1/faded to be summed
		tiny  = 1e-50  // a path needs five such factors to fade
	)
	floor := graph.Scalar(faded)
	for i, param := range params {
		if p.slopesAtZero && !p.params[i].IsConst() {
			tinyAndFree := Sub(Less(Abs(param), graph.Scalar(tiny)), p.isPinned(i, param))
			floor = Where(Sum(tinyAndFree), graph.Scalar(0), floor)
		}
	}
	return floor
}

// steps returns, with shape (length, 2, sequences), each position's symbol and whether another follows.
func (p *product) steps(sequences *graph.Expr) *graph.Expr {
	positions := make([]float64, sequences.Shape()[1])
	for t := range positions {
		positions[t] = float64(t)
	}
	position, symbols := graph.Const(positions, len(positions), 1), Transpose(sequences)
	seen := Greater(symbols, graph.Scalar(-1)) // and not NaN
	lastSeen := Max(keepIf(seen, position), 0)
	return Stack(1, Where(seen, symbols, graph.Scalar(float64(p.Symbols))), Less(position, lastSeen))
}

// advance multiplies beliefs of shape (types, sequences, states) by the transitions.
func (p *product) advance(belief, transitions *graph.Expr) *graph.Expr {
	if p.Pattern == nil {
		return MatMul(belief, Reshape(transitions, p.Types, p.States, p.States))
	}
	from, to := coordinates(*p.Pattern)
	return ScatterAdd(Mul(Gather(belief, 2, from), Reshape(transitions, p.Types, 1, len(from))), 2, to, p.States)
}

// listSequences returns the sequences of an exact product.
func (p *product) listSequences() *graph.Expr {
	// The recursion keeps a belief for each type, sequence and position.
	bytes := 8 * float64(p.count) * float64(p.length) * float64(p.Types*p.States)
	if err := limit.CheckMemory("the second derivative of "+p.name, bytes); err != nil {
		return graph.Errorf("%w: %w", ErrTooManySequences, err)
	}
	all, symbols := make([]float64, 0, p.count*p.length), make([]int, p.length)
	for k := range p.count {
		p.language.Sequence(symbols, k)
		for _, symbol := range symbols {
			all = append(all, float64(symbol))
		}
	}
	return graph.Const(all, p.count, p.length)
}

// checkRecursion returns an expression that is 1 where the recursion has the derivatives of the
// log-likelihoods, and fails to run elsewhere.
func (p *product) checkRecursion(g, result *graph.Expr, params []*graph.Expr, sequences *graph.Expr) *graph.Expr {
	opened := slices.Clone(params) // with 1 for each zero that a variable can move
	for i, param := range params {
		if p.slopesAtZero && !p.params[i].IsConst() {
			opened[i] = Where(Sub(Equal(param, graph.Scalar(0)), p.isPinned(i, param)), graph.Scalar(1), param)
		}
	}
	ifOpened := graph.Apply(p, append(opened, sequences)...)
	args := []*graph.Expr{g, result, p.recursion(params, sequences), ifOpened}
	for i, a := range args {
		args[i] = StopGradient(a)
	}
	return graph.Apply(recursionCheck{p.count, sequences.Shape()[1]}, args...)
}

// recursionCheck takes the cotangent, and the log-likelihoods from the engine, from the recursion
// and from the engine with the movable zeros opened.
type recursionCheck struct{ count, length int }

func (recursionCheck) String() string                           { return "the second derivative of OperatorProduct" }
func (recursionCheck) Shape([]graph.Shape) (graph.Shape, error) { return graph.Shape{}, nil }

func (recursionCheck) VJP(_, _ *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	return cotangents(wanted, func(i int) *graph.Expr { return zerosLike(args[i]) })
}

func (c recursionCheck) Kernel([]graph.Shape) graph.Kernel {
	const (
		lostShare = 1e-9    // of a likelihood, that the recursion may lose to underflow
		epsilon   = 0x1p-52 // each term of a sum of logarithms may round it by as much
	)
	return func(dst []float64, args [][]float64) error {
		dst[0] = 1
		for k, logLik := range args[1] {
			g, restated, ifOpened := args[0][k], args[2][k], args[3][k]
			impossible := math.IsInf(logLik, -1)
			switch {
			case math.IsNaN(logLik) || math.IsInf(logLik, 1) || impossible && g != 0:
				dst[0] = math.NaN() // as the gradient is
			case impossible && !math.IsInf(ifOpened, -1):
				return fmt.Errorf("sequence %d is impossible only because a probability that varies is exactly zero; "+
					"keep the probabilities above zero", k%c.count)
			case !impossible && !(math.Abs(restated-logLik) <= lostShare+epsilon*float64(c.length)*math.Abs(logLik)):
				return fmt.Errorf("sequence %d depends on a state whose probability underflows on the way; "+
					"write the recursion in logarithms with Scan", k%c.count)
			}
		}
		return nil
	}
}
