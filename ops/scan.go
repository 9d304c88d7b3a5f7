package ops

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
)

// Scan runs a recursion along the first axis of xs, at the cost of one step's graph:
//
//	carry = start
//	for t := range xs { carry, ys[t] = step(carry, xs[t]) }
//
// It returns the last carry and the stacked ys, which are nil if step gives a nil y. The step is
// called once, on symbolic arguments, and may use any other expression. The derivative is a scan in
// the other direction over the step's own derivative, for which every carry is kept. If those would
// take more than 256 MiB, about the square root of their number is kept, and the rest are computed again.
func Scan(step func(carry, x *graph.Expr) (next, y *graph.Expr), start, xs *graph.Expr) (last, ys *graph.Expr) {
	bad := failed(start, xs)
	if bad == nil && (step == nil || len(xs.Shape()) == 0) {
		bad = graph.Errorf("Scan needs a step, and xs with an axis to run along")
	}
	if bad != nil {
		return bad, bad
	}
	hasY := false
	out := scan(loop{steps: xs.Shape()[0], remembers: true}, []*graph.Expr{start}, []*graph.Expr{xs},
		func(carries, xs []*graph.Expr) []*graph.Expr {
			next, y := step(carries[0], xs[0])
			if hasY = y != nil; hasY {
				return []*graph.Expr{next, y}
			}
			return []*graph.Expr{next}
		})
	if hasY {
		ys = out[1]
	}
	return out[0], ys
}

// loop is a scan with any number of carries, xs and ys. Its arguments, and its body's inputs, are the
// carries, the xs and the parameters. Its body's outputs are the next carries and the ys. Its result
// packs the last carries, the stacked ys and, if it remembers them, the carries before each step.
type loop struct {
	body
	carries, xs, steps  int
	backward, remembers bool
	inBlocks            bool // its steps are the blocks between checkpoints
}

// scan completes l with the body that step builds, and returns its results.
func scan(l loop, starts, xs []*graph.Expr, step func(carries, xs []*graph.Expr) []*graph.Expr) []*graph.Expr {
	l.carries, l.xs = len(starts), len(xs)
	var vars []*graph.Expr
	for _, start := range starts {
		vars = append(vars, graph.Var("carry", start.Shape()...))
	}
	for _, x := range xs {
		vars = append(vars, graph.Var("x", x.Shape()[1:]...))
	}
	outputs := step(slices.Clip(vars[:l.carries]), vars[l.carries:])
	bad := failed(outputs...)
	for i := 0; i < l.carries && bad == nil; i++ {
		if !slices.Equal(outputs[i].Shape(), vars[i].Shape()) {
			bad = graph.Errorf("Scan: the step turns a carry of shape %v into %v", vars[i].Shape(), outputs[i].Shape())
		}
	}
	var captured []*graph.Expr
	if bad == nil {
		l.body, captured = closeOver(vars, outputs)
		bad = failed(l.outputs...)
	}
	if bad != nil {
		return slices.Repeat([]*graph.Expr{bad}, len(outputs)+l.carries)
	}
	if l.remembers && !l.inBlocks && l.historySize() > maxHistory && l.steps >= minCheckpointedSteps {
		return l.checkpointed(starts, xs, captured)
	}
	return l.apply(starts, xs, captured)
}

func (l *loop) apply(starts, xs, params []*graph.Expr) []*graph.Expr {
	return l.packing().unpack(graph.Apply(l, slices.Concat(starts, xs, params)...))
}

const (
	// maxHistory is the most elements of past carries that a scan keeps. It does not follow the memory
	// budget, since checkpoints change the order of some sums.
	maxHistory = 1 << 25

	// minCheckpointedSteps is the length below which checkpoints would save little.
	minCheckpointedSteps = 16
)

func (l *loop) historySize() (elements float64) {
	for _, carry := range l.inputs[:l.carries] {
		elements += float64(l.steps) * float64(carry.Size())
	}
	return elements
}

// checkpointed applies a forward loop of n steps as a loop over blocks of √n steps, and one over the steps
// that are left. The outer loop keeps one carry for each block, and its derivative runs each block again.
func (l *loop) checkpointed(starts, xs, params []*graph.Expr) []*graph.Expr {
	length := int(math.Sqrt(float64(l.steps)))
	blocks := l.steps / length
	block, rest := *l, *l
	block.steps, rest.steps = length, l.steps-blocks*length

	var blocked, remaining []*graph.Expr
	for _, x := range xs {
		whole := Slice(x, 0, 0, blocks*length)
		blocked = append(blocked, Reshape(whole, slices.Concat([]int{blocks, length}, x.Shape()[1:])...))
		remaining = append(remaining, Slice(x, 0, blocks*length, l.steps))
	}
	first := scan(loop{steps: blocks, remembers: true, inBlocks: true}, starts, blocked, func(carries, xs []*graph.Expr) []*graph.Expr {
		return block.apply(carries, xs, params)[:len(l.outputs)]
	})
	out := rest.apply(first[:l.carries], remaining, params)[:len(l.outputs)]
	for i := l.carries; i < len(out); i++ {
		out[i] = Concat(0, Reshape(first[i], resized(out[i].Shape(), 0, blocks*length)...), out[i])
	}
	return out
}

// results returns what each part of the result holds for one step.
func (l *loop) results() []*graph.Expr {
	if l.remembers {
		return slices.Concat(l.outputs, l.inputs[:l.carries])
	}
	return l.outputs
}

func (l *loop) packing() (p packing) {
	for i, e := range l.results() {
		if i < l.carries {
			p = append(p, e.Shape())
		} else {
			p = append(p, append(graph.Shape{l.steps}, e.Shape()...))
		}
	}
	return p
}

func (l *loop) String() string { return "Scan" }

func (l *loop) Shape([]graph.Shape) (graph.Shape, error) { return graph.Shape{l.packing().size()}, nil }

// VJP scans the other way. Its carries are the cotangents of the carries and the running sums for
// the parameters. Its xs are the remembered carries, the xs and the cotangents of the ys.
func (l *loop) VJP(g, result *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	given, firstParam := l.packing().cotangents(g), l.carries+l.xs
	needed := slices.Concat(slices.Repeat([]bool{true}, l.carries), wanted[l.carries:])

	var starts []*graph.Expr
	var summed, stacked []int // the arguments whose cotangents are carries, and ys
	for i, a := range args {
		switch {
		case !needed[i]:
		case i < l.carries && given[i] != nil:
			summed, starts = append(summed, i), append(starts, given[i])
		case i < l.carries || i >= firstParam:
			summed, starts = append(summed, i), append(starts, zerosLike(a))
		default:
			stacked = append(stacked, i)
		}
	}
	xs := slices.Concat(l.history(result, args), args[l.carries:firstParam],
		slices.DeleteFunc(slices.Clone(given[l.carries:]), func(g *graph.Expr) bool { return g == nil }))
	if bad := failed(xs...); bad != nil {
		return slices.Repeat([]*graph.Expr{bad}, len(args))
	}

	out := scan(loop{steps: l.steps, backward: !l.backward}, starts, xs, func(sums, xs []*graph.Expr) (next []*graph.Expr) {
		gs, rest := slices.Clone(sums[:l.carries]), xs[firstParam:]
		for _, g := range given[l.carries:] {
			if g != nil {
				g, rest = rest[0], rest[1:]
			}
			gs = append(gs, g)
		}
		pulled := body{l.inputs, l.results()}.pullBack(slices.Concat(xs[:firstParam], args[firstParam:]), gs, needed)
		for k, i := range slices.Concat(summed, stacked) {
			if i >= firstParam {
				pulled[i] = Add(sums[k], pulled[i])
			}
			next = append(next, pulled[i])
		}
		return next
	})
	cotangents := make([]*graph.Expr, len(args))
	for k, i := range slices.Concat(summed, stacked) {
		cotangents[i] = out[k]
	}
	return cotangents
}

// history returns the carries before each step, running the loop again if it did not keep them.
func (l *loop) history(result *graph.Expr, args []*graph.Expr) []*graph.Expr {
	if !l.remembers {
		again := *l
		again.remembers = true
		return again.history(graph.Apply(&again, args...), args)
	}
	return l.packing().unpack(result)[len(l.outputs):]
}
