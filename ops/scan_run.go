package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
)

// Kernel compiles the op alone. Within a program, LoopKernel is used in its place.
func (l *loop) Kernel(shapes []graph.Shape) graph.Kernel {
	var args []*graph.Expr
	for _, shape := range shapes {
		args = append(args, graph.Var("argument", shape...))
	}
	p, err := graph.CompileBody(args, []*graph.Expr{graph.Apply(l, args...)})
	if err != nil {
		return failing(err)
	}
	return func(dst []float64, args [][]float64) error {
		out, err := p.Run(args...)
		if err == nil {
			copy(dst, out[0])
		}
		return err
	}
}

type planner = func(inputs, outputs []*graph.Expr) (*fuse.Plan, error)

// A phase is a plan, with the positions in a scanner's arrays of its inputs and outputs.
type phase struct {
	*fuse.Plan
	in, out []int
}

// A scanner runs one use of a loop. Its arrays are the op's arguments, the parts of its result, and a
// stack for each value that passes between the phases.
type scanner struct {
	*split
	layout                packing
	arrays                [][]float64
	before, during, after phase
	carried               []int       // the carries that the loop itself computes, which are during's first inputs and outputs
	stackedInputs         int         // how many inputs after those are stacks; all other outputs are
	spare                 [][]float64 // for each of carried, a buffer that takes turns with the result's
	moves                 []fuse.Move
}

func (s *scanner) resultAt(part int) int { return len(s.inputs) + part }

// LoopKernel runs the body in place: each step reads its inputs, and writes its outputs, where they lie.
func (l *loop) LoopKernel(plan planner) graph.Kernel {
	s := &scanner{split: l.split(), layout: l.packing()}
	if err := s.compile(plan); err != nil {
		return failing(err)
	}
	return s.run
}

func (s *scanner) compile(plan planner) error {
	s.arrays = make([][]float64, s.resultAt(len(s.layout)))
	stackAt := map[*graph.Expr]int{}
	for i := s.carries; i < s.carries+s.xs; i++ {
		stackAt[s.inputs[i]] = i
	}
	for _, e := range s.passed {
		if carry := slices.Index(s.inputs[:s.carries], e); carry >= 0 && s.remembers {
			stackAt[e] = s.resultAt(len(s.outputs) + carry)
			continue
		}
		if err := limit.CheckMemory("what the steps of a scan keep", 8*float64(s.steps)*float64(e.Size())); err != nil {
			return err
		}
		stackAt[e], s.arrays = len(s.arrays), append(s.arrays, kernel.Aligned(s.steps*e.Size()))
	}
	xs := s.inputs[s.carries : s.carries+s.xs]
	early := slices.DeleteFunc(slices.Clone(s.passed), func(e *graph.Expr) bool { return !s.early[e] })
	if err := s.compileBefore(plan, xs, early, stackAt); err != nil {
		return err
	}
	if err := s.compileDuring(plan, slices.Concat(xs, early), stackAt); err != nil {
		return err
	}
	return s.compileAfter(plan, slices.Concat(xs, s.passed), stackAt)
}

// batchOver returns a batch in which some values are stacks, and lists those and the parameters as a
// phase's inputs.
func (s *scanner) batchOver(p *phase, values []*graph.Expr, stackAt map[*graph.Expr]int) (b batch, inputs []*graph.Expr) {
	b = newBatch(s.steps)
	b.valuesOnly = true
	for _, e := range values {
		b.stacked[e] = graph.Var("stack", b.shape(e.Shape())...)
		inputs, p.in = append(inputs, b.stacked[e]), append(p.in, stackAt[e])
	}
	return b, s.withParameters(p, inputs)
}

func (s *scanner) withParameters(p *phase, inputs []*graph.Expr) []*graph.Expr {
	for i := s.carries + s.xs; i < len(s.inputs); i++ {
		inputs, p.in = append(inputs, s.inputs[i]), append(p.in, i)
	}
	return inputs
}

func (s *scanner) compileBefore(plan planner, xs, early []*graph.Expr, stackAt map[*graph.Expr]int) (err error) {
	if len(early) == 0 {
		return nil
	}
	b, inputs := s.batchOver(&s.before, xs, stackAt)
	var outputs []*graph.Expr
	for _, e := range early {
		outputs, s.before.out = append(outputs, b.of(e)), append(s.before.out, stackAt[e])
	}
	s.before.Plan, err = plan(inputs, outputs)
	return err
}

func (s *scanner) compileDuring(plan planner, known []*graph.Expr, stackAt map[*graph.Expr]int) (err error) {
	p := &s.during
	var inputs, outputs []*graph.Expr
	for i, out := range s.outputs {
		if s.late[i] != nil {
			continue
		}
		outputs, p.out = append(outputs, out), append(p.out, s.resultAt(i))
		if i < s.carries {
			s.carried, inputs, p.in = append(s.carried, i), append(inputs, s.inputs[i]), append(p.in, i)
			s.spare = append(s.spare, nil)
		}
	}
	for _, e := range s.passed {
		if s.inLoop[e] && stackAt[e] >= s.resultAt(len(s.layout)) {
			outputs, p.out = append(outputs, e), append(p.out, stackAt[e])
		}
	}
	standIns := make([]*graph.Expr, len(known))
	for k, e := range known {
		standIns[k] = graph.Var("x", e.Shape()...)
	}
	outputs = graph.Substitute(outputs, known, standIns)
	used := variablesOf(outputs)
	for k, e := range known {
		if slices.Contains(used, standIns[k]) {
			inputs, p.in = append(inputs, standIns[k]), append(p.in, stackAt[e])
			s.stackedInputs++
		}
	}
	for k, i := range s.carried {
		if !s.remembers {
			s.spare[k] = kernel.Aligned(s.inputs[i].Size())
		}
	}
	p.Plan, err = plan(s.withParameters(p, inputs), outputs)
	return err
}

func (s *scanner) compileAfter(plan planner, known []*graph.Expr, stackAt map[*graph.Expr]int) (err error) {
	if len(s.late) == 0 {
		return nil
	}
	b, inputs := s.batchOver(&s.after, known, stackAt)
	var outputs []*graph.Expr
	for i := range s.outputs {
		switch e := s.late[i]; {
		case e == nil:
			continue
		case i < s.carries:
			inputs, s.after.in = append(inputs, s.inputs[i]), append(s.after.in, i)
			outputs = append(outputs, Add(s.inputs[i], b.sum(e)))
		default:
			outputs = append(outputs, b.of(e))
		}
		s.after.out = append(s.after.out, s.resultAt(i))
	}
	s.after.Plan, err = plan(inputs, outputs)
	return err
}

func (p *phase) bind(arrays [][]float64) {
	for k, at := range p.in {
		p.Inputs[k] = arrays[at]
	}
	for k, at := range p.out {
		p.Outputs[k] = arrays[at]
	}
}

func (p *phase) run(arrays [][]float64) error {
	if p.Plan == nil {
		return nil
	}
	p.bind(arrays)
	return p.Run()
}

func (s *scanner) run(dst []float64, args [][]float64) error {
	copy(s.arrays, args)
	s.layout.split(s.arrays[s.resultAt(0):], dst)
	if s.steps == 0 {
		for i := range s.carries {
			copy(s.arrays[s.resultAt(i)], args[i])
		}
		return nil
	}
	if err := s.before.run(s.arrays); err != nil {
		return err
	}
	if err := s.runSteps(); err != nil {
		return err
	}
	return s.after.run(s.arrays)
}

// runSteps moves every stack on by a row at each step. The carries swap places with their spares or, if
// they are remembered, move along their histories, from which the last step writes to the result.
func (s *scanner) runSteps() error {
	p, carried := &s.during, len(s.carried)
	p.bind(s.arrays)
	first, last, direction := 0, s.steps-1, 1
	if s.backward {
		first, last, direction = last, first, -1
	}
	stacked := func(slot *[]float64, stack []float64, row int) {
		size := len(stack) / s.steps
		s.moves = append(s.moves, fuse.Move{Slot: slot, Stack: stack, Offset: row * size, Stride: direction * size})
	}
	s.moves = s.moves[:0]
	for _, slots := range [][][]float64{p.Inputs[carried:][:s.stackedInputs], p.Outputs[carried:]} {
		for k, stack := range slots {
			stacked(&slots[k], stack, first)
		}
	}
	perStep := len(s.moves)
	for k, i := range s.carried {
		start := p.Inputs[k]
		if s.remembers {
			history := s.arrays[s.resultAt(len(s.outputs)+i)]
			copy(history[first*len(start):], start)
			stacked(&p.Inputs[k], history, first)
			stacked(&p.Outputs[k], history, first+direction)
			continue
		}
		if p.Inputs[k] = s.spare[k]; s.steps%2 == 0 { // so that the last step writes the result
			p.Inputs[k], p.Outputs[k] = p.Outputs[k], p.Inputs[k]
		}
		copy(p.Inputs[k], start)
	}
	if !s.remembers {
		return p.Repeat(s.steps, s.moves, carried)
	}
	if err := p.Repeat(s.steps-1, s.moves, 0); err != nil {
		return err
	}
	s.moves = s.moves[:perStep]
	for k := range s.moves {
		s.moves[k].Offset += (s.steps - 1) * s.moves[k].Stride
	}
	for k, i := range s.carried {
		stacked(&p.Inputs[k], s.arrays[s.resultAt(len(s.outputs)+i)], last)
		p.Outputs[k] = s.arrays[s.resultAt(i)]
	}
	return p.Repeat(1, s.moves, 0)
}
