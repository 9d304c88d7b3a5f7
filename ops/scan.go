package ops

import (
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
// the other direction over the step's own derivative, so every carry is kept in memory.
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
	return l.packing().unpack(graph.Apply(&l, slices.Concat(starts, xs, captured)...))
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

func (l *loop) Kernel([]graph.Shape) graph.Kernel {
	step, err := graph.CompileBody(l.inputs, l.outputs)
	if err != nil {
		return failing(err)
	}
	layout := l.packing()
	parts, in := make([][]float64, len(layout)), make([][]float64, len(l.inputs))
	return func(dst []float64, args [][]float64) error {
		layout.split(parts, dst)
		copy(in, args)
		for done := range l.steps {
			t := done
			if l.backward {
				t = l.steps - 1 - done
			}
			at := func(stack []float64) []float64 { return stack[t*(len(stack)/l.steps):][:len(stack)/l.steps] }
			for i := l.carries; i < l.carries+l.xs; i++ {
				in[i] = at(args[i])
			}
			for i, history := range parts[len(l.outputs):] {
				copy(at(history), in[i])
			}
			out, err := step.Run(in...)
			if err != nil {
				return err
			}
			for i := l.carries; i < len(out); i++ {
				copy(at(parts[i]), out[i])
			}
			clear(in[copy(in, out[:l.carries]):]) // the parameters stay loaded
		}
		for i := range l.carries {
			copy(parts[i], in[i])
		}
		return nil
	}
}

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
