package ops

// This file has the mistakes in differentiating a recursion: those of Scan and of the operator products.

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops/internal/mistake"
)

func (l *loop) Body() (inputs, outputs []*graph.Expr, states int) {
	return l.inputs, l.outputs, l.carries
}

func (l *loop) VJPWith(outputs []*graph.Expr) mistake.Rule {
	changed := *l
	changed.outputs = outputs
	return changed.VJP
}

// step applies the body.
func (l *loop) step(carries, xs, params []*graph.Expr) []*graph.Expr {
	return graph.Substitute(l.outputs, l.inputs, slices.Concat(carries, xs, params))
}

// A flaggedStep does one step of a loop. It is told whether this is the step that is singled out.
type flaggedStep func(flag *graph.Expr, carries, xs, params []*graph.Expr) []*graph.Expr

// singlingOut returns the VJP of the loop with another step, in which step k is flagged.
func (l *loop) singlingOut(k int, step flaggedStep) mistake.Rule {
	return through(func(args []*graph.Expr) *graph.Expr {
		xs, params := slices.Clone(args[l.carries:][:l.xs]), args[l.carries+l.xs:]
		return packed(scan(loop{steps: l.steps, remembers: l.remembers}, args[:l.carries], append(xs, graph.Const(unit(l.steps, k))),
			func(carries, xs []*graph.Expr) []*graph.Expr { return step(xs[l.xs], carries, xs[:l.xs], params) }))
	})
}

// packed lays tensors end to end.
func packed(parts []*graph.Expr) *graph.Expr {
	return Concat(0, mapped(parts, func(e *graph.Expr) *graph.Expr { return Reshape(e, e.Size()) })...)
}

func mapped(exprs []*graph.Expr, f func(*graph.Expr) *graph.Expr) []*graph.Expr {
	out := make([]*graph.Expr, len(exprs))
	for i, e := range exprs {
		out[i] = f(e)
	}
	return out
}

func heldAt(flag *graph.Expr, exprs []*graph.Expr) []*graph.Expr {
	return mapped(exprs, func(e *graph.Expr) *graph.Expr { return Where(flag, StopGradient(e), e) })
}

func (l *loop) Mistakes([]*graph.Expr) (all []mistake.Variant) {
	if l.backward || l.inBlocks || l.carries == 0 || l.steps < 2 {
		return nil
	}
	for i, k := range []int{0, l.steps - 1} {
		end := []string{"first", "last"}[i]
		add := func(kind gradcheck.Kind, text string, step flaggedStep) {
			all = append(all, mistake.Variant{Kind: kind, Text: text, VJP: l.singlingOut(k, step)})
		}
		add(gradcheck.Horizon, "leaves out what the "+end+" step of %s contributes", func(flag *graph.Expr, carries, xs, params []*graph.Expr) []*graph.Expr {
			return l.step(carries, heldAt(flag, xs), heldAt(flag, params))
		})
		add(gradcheck.Horizon, "leaves out the output of the "+end+" step of %s", func(flag *graph.Expr, carries, xs, params []*graph.Expr) []*graph.Expr {
			out := l.step(carries, xs, params)
			return append(out[:l.carries], heldAt(flag, out[l.carries:])...)
		})
		add(gradcheck.Horizon, "skips the "+end+" step of %s on the way back", func(flag *graph.Expr, carries, xs, params []*graph.Expr) []*graph.Expr {
			out := heldAt(flag, l.step(carries, xs, params))
			for i, carry := range carries {
				out[i] = Add(out[i], keepIf(flag, slopeOf(carry)))
			}
			return out
		})
		add(gradcheck.Overwritten, "keeps only what the "+end+" step of %s contributes, where it should add up all the steps",
			func(flag *graph.Expr, carries, xs, params []*graph.Expr) []*graph.Expr {
				return l.step(carries, xs, heldAt(Sub(graph.Scalar(1), flag), params))
			})
	}
	return append(all,
		mistake.Variant{Kind: gradcheck.Horizon, Text: "stops one step short on the way back through %s",
			VJP: l.singlingOut(0, func(flag *graph.Expr, carries, xs, params []*graph.Expr) []*graph.Expr {
				return heldAt(flag, l.step(carries, xs, params))
			})},
		mistake.Variant{Kind: gradcheck.Horizon, Text: "is one step off in %s: it takes each step's derivative at the state after that step", VJP: l.oneStepLate},
		mistake.Variant{Kind: gradcheck.Horizon, Text: "is that of %s with one step fewer", Value: l.without(l.steps - 1)},
		mistake.Variant{Kind: gradcheck.Horizon, Text: "is that of %s without its first step", Value: l.without(0)},
		mistake.Variant{Kind: gradcheck.Horizon, Text: "is that of %s with one step more", Value: l.longer},
	)
}

// oneStepLate is the VJP with the remembered carries moved by one step.
func (l *loop) oneStepLate(g, result *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	parts := l.packing().unpack(result)
	for i, history := range parts[len(l.outputs):] {
		parts[len(l.outputs)+i] = Concat(0, Slice(history, 0, 1, l.steps), Stack(0, parts[i]))
	}
	return l.VJP(g, packed(parts), args, wanted)
}

// resized applies the loop to other xs, and fits each stacked result back to the loop's own length.
func (l *loop) resized(steps int, args []*graph.Expr, resize, fit func(*graph.Expr) *graph.Expr) *graph.Expr {
	changed := *l
	changed.steps = steps
	out := changed.apply(args[:l.carries], mapped(args[l.carries:][:l.xs], resize), args[l.carries+l.xs:])
	return packed(append(out[:l.carries], mapped(out[l.carries:], fit)...))
}

// without returns the loop less step k. A copy of its neighbour's output, with no derivative, stands in for that step's.
func (l *loop) without(k int) func([]*graph.Expr) *graph.Expr {
	first := 0
	if k == 0 {
		first = 1
	}
	return func(args []*graph.Expr) *graph.Expr {
		return l.resized(l.steps-1, args, func(x *graph.Expr) *graph.Expr { return Slice(x, 0, first, first+l.steps-1) },
			func(ys *graph.Expr) *graph.Expr {
				if k == 0 {
					return Concat(0, StopGradient(Slice(ys, 0, 0, 1)), ys)
				}
				return Concat(0, ys, StopGradient(Slice(ys, 0, k-1, k)))
			})
	}
}

// longer returns the loop with a further step, whose output is added to the last, as if they were to be summed.
func (l *loop) longer(args []*graph.Expr) *graph.Expr {
	n := l.steps
	return l.resized(n+1, args, func(x *graph.Expr) *graph.Expr {
		row := func(k int) *graph.Expr { return Slice(x, 0, max(k, 0), max(k, 0)+1) }
		return Concat(0, x, mistake.Continued(row(n-3), row(n-2), row(n-1)))
	}, func(ys *graph.Expr) *graph.Expr {
		return Concat(0, Slice(ys, 0, 0, n-1), Add(Slice(ys, 0, n-1, n), slopeOf(Slice(ys, 0, n, n+1))))
	})
}

// A productFault says which steps of the forward algorithm are differentiated. Each function, unless nil,
// marks them in a table of shape (positions, sequences), from the position and the sequence's last one.
type productFault struct {
	transitions, emissions func(position, last *graph.Expr) *graph.Expr
	untransposed           bool // the backward recursion multiplies by the transitions from the wrong side
}

// faulty returns the VJP of the forward algorithm with a fault.
func (p *product) faulty(fault productFault) mistake.Rule {
	pullBack := through(func(args []*graph.Expr) *graph.Expr {
		sequences := args[len(args)-1]
		if p.language != nil {
			sequences = p.listSequences()
		}
		if bad := failed(sequences); bad != nil {
			return bad
		}
		return p.faultyRecursion(fault, args[:3], p.steps(sequences))
	})
	return func(g, result *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
		if p.language != nil { // the recursion has the derivative of the logarithm
			g = Mul(g, result)
		}
		return pullBack(keepIf(isFinite(result), g), result, args, wanted)
	}
}

// faultyRecursion is [product.recursion] with a fault. It divides each likelihood by its own value, which is held
// constant, and so has the derivative of the log-likelihood.
func (p *product) faultyRecursion(fault productFault, params []*graph.Expr, steps *graph.Expr) *graph.Expr {
	one, length := graph.Scalar(1), steps.Shape()[0]
	positions := make([]float64, length)
	for t := range positions {
		positions[t] = float64(t)
	}
	marks := func(mark func(position, last *graph.Expr) *graph.Expr) *graph.Expr {
		marked := one
		if mark != nil {
			marked = mark(graph.Const(positions, length, 1), Sum(Index(steps, 1, 1), 0))
		}
		return Reshape(Broadcast(marked, length, p.count), length, 1, p.count)
	}
	emissions := Concat(1, Transpose(Reshape(params[1], p.Types, p.States, p.Symbols), 0, 2, 1), Broadcast(one, p.Types, 1, p.States))
	transitions, held := params[0], StopGradient(params[0])
	last, _ := Scan(func(belief, step *graph.Expr) (next, _ *graph.Expr) {
		column := func(k int) *graph.Expr { return Reshape(Index(step, 0, k), p.count, 1) }
		belief = Mul(belief, heldUnless(column(3), Take(emissions, 1, Index(step, 0, 0))))
		total := Reshape(Sum(belief, 2), p.Types, p.count, 1)
		belief = Div(belief, StopGradient(Where(total, total, one)))
		moved := Where(column(2), p.advance(belief, transitions), p.advance(belief, held))
		if fault.untransposed {
			moved = Add(p.advance(StopGradient(belief), transitions), slopeOf(p.retreat(belief, held)))
		}
		return Where(column(1), moved, belief), nil
	}, Broadcast(Reshape(params[2], p.Types, 1, p.States), p.Types, p.count, p.States),
		Concat(1, steps, marks(fault.transitions), marks(fault.emissions)))
	shape, _ := p.Shape(nil)
	return Reshape(Sum(last, 2), shape...)
}

// retreat is [product.advance] by the transpose of the transitions.
func (p *product) retreat(belief, transitions *graph.Expr) *graph.Expr {
	if p.Pattern == nil {
		return p.advance(belief, adjoint(transitions))
	}
	from, to := coordinates(*p.Pattern)
	return ScatterAdd(Mul(Gather(belief, 2, to), Reshape(transitions, p.Types, 1, len(from))), 2, from, p.States)
}

func (p *product) Mistakes(args []*graph.Expr) (all []mistake.Variant) {
	// The forward algorithm as a Scan keeps a belief for each type, sequence and position.
	const mostBeliefs = 1 << 20
	length := p.length
	if p.language == nil {
		length = args[3].Shape()[1]
		all = p.otherSequences(length)
	}
	if float64(p.Types*p.States)*float64(p.count)*float64(length) > mostBeliefs {
		return all
	}
	zero, one := graph.Scalar(0), graph.Scalar(1)
	add := func(kind gradcheck.Kind, text string, fault productFault) {
		all = append(all, mistake.Variant{Kind: kind, Text: text, VJP: p.faulty(fault)})
	}
	afterFirst := func(t, _ *graph.Expr) *graph.Expr { return Greater(t, zero) }
	beforeLastMove := func(t, last *graph.Expr) *graph.Expr { return Less(Add(t, one), last) }
	beforeLast := func(t, last *graph.Expr) *graph.Expr { return Less(t, last) }
	add(gradcheck.Horizon, "leaves out the first transition of %s", productFault{transitions: afterFirst})
	add(gradcheck.Horizon, "leaves out the last transition of %s", productFault{transitions: beforeLastMove})
	add(gradcheck.Horizon, "leaves out the first emission of %s", productFault{emissions: afterFirst})
	add(gradcheck.Horizon, "leaves out the last emission of %s", productFault{emissions: beforeLast})
	add(gradcheck.Horizon, "leaves out the first transition and the first emission of %s", productFault{transitions: afterFirst, emissions: afterFirst})
	add(gradcheck.Horizon, "leaves out the last transition and the last emission of %s", productFault{transitions: beforeLastMove, emissions: beforeLast})
	add(gradcheck.Overwritten, "keeps only the first transition of %s, where it should add up all the steps",
		productFault{transitions: func(t, _ *graph.Expr) *graph.Expr { return Equal(t, zero) }})
	add(gradcheck.Overwritten, "keeps only the last transition of %s, where it should add up all the steps",
		productFault{transitions: func(t, last *graph.Expr) *graph.Expr { return Equal(Add(t, one), last) }})
	add(gradcheck.Transposed, "does not transpose the transitions in the backward recursion of %s", productFault{untransposed: true})
	return all
}

// otherSequences returns the products of sequences that are one step shorter or longer.
func (p *product) otherSequences(length int) []mistake.Variant {
	blank := graph.Scalar(-1)
	variant := func(text string, change func(sequences *graph.Expr) *graph.Expr) mistake.Variant {
		return mistake.Variant{Kind: gradcheck.Horizon, Text: text, Value: func(args []*graph.Expr) *graph.Expr {
			return graph.Apply(p, append(args[:3:3], change(args[3]))...)
		}}
	}
	return []mistake.Variant{
		variant("is that of %s without the last symbol of each sequence", func(s *graph.Expr) *graph.Expr {
			return Where(Transpose(Index(p.steps(s), 1, 1)), s, blank)
		}),
		variant("is that of %s without the first symbol of each sequence", func(s *graph.Expr) *graph.Expr {
			return Concat(1, Slice(s, 1, 1, length), Broadcast(blank, p.count, 1))
		}),
		{Kind: gradcheck.Horizon, Text: "is that of %s with one more transition, before the first symbol", Value: func(args []*graph.Expr) *graph.Expr {
			moved := p.advance(Reshape(args[2], p.Types, 1, p.States), args[0])
			model := HMM{Transitions: args[0], Emissions: args[1], Initial: Reshape(moved, args[2].Shape()...), FlatAtZero: true}
			if p.Pattern != nil {
				model.Pattern = newSparse(*p.Pattern)
			}
			return Reshape(OperatorProduct(model, args[3]), append(slices.Clone(p.types), p.count)...)
		}},
	}
}
