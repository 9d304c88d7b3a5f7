package fuse

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/nest"
)

// A Plan computes its outputs from its inputs. It serves one goroutine at a time.
type Plan struct {
	// The caller sets each of these to memory of its own before a run. A run reads the inputs in place,
	// and writes all of every output. An output must overlap no input and no other output.
	Inputs, Outputs [][]float64

	sizes       []int // of the inputs and the outputs
	slots       [][]float64
	actions     []action
	routines    []*nest.Routine
	workers     []*worker // the first has the plan's own slots
	scratchSize int
	strides     []nest.Stride // of the moves of Repeat
}

// A worker is what one thread needs of its own.
type worker struct {
	slots     [][]float64
	workspace nest.Workspace
}

// An action is a call, a function that works on a tile, or else one of the plan's routines.
type action struct {
	call    func(slots [][]float64) error
	do      func(slots [][]float64, tile span)
	routine int
}

func (a *action) isRoutine() bool { return a.call == nil && a.do == nil }

// Run computes the outputs.
func (p *Plan) Run() error {
	if err := p.checkSizes(); err != nil {
		return err
	}
	return p.runActions(p.actions, p.workers[0], span{})
}

// checkSizes guards the machine code, which checks no bounds.
func (p *Plan) checkSizes() error {
	for i, size := range p.sizes {
		if given := len(p.slots[fixedSlots+i]); given != size {
			return fmt.Errorf("%d values are given for an array of %d", given, size)
		}
	}
	return nil
}

func (p *Plan) runActions(actions []action, w *worker, tile span) error {
	for i := range actions {
		switch a := &actions[i]; {
		case a.call != nil:
			if err := a.call(w.slots); err != nil {
				return err
			}
		case a.do != nil:
			a.do(w.slots, tile)
		default:
			p.routines[a.routine].Run(&w.workspace, w.slots, tile.from, tile.to)
		}
	}
	return nil
}

// A loop runs a group's actions on each of its tiles.
type loop struct {
	plan                     *Plan
	actions                  []action
	rows, tileRows, taskRows int
	tasks                    int

	// Each task has partialSize elements of the shared slot, from partialsAt on, for its parts of totals.
	totals                  []total
	partialSize, partialsAt int

	shares     []share
	work, join func(worker, task int)
	joinTasks  int
}

// A total is the result of a root that tasks accumulate in parts.
type total struct {
	code   kernel.Code
	buffer *buffer
}

// A share is the tasks that one thread takes first. A thread that gets the same rows in every run
// finds them in its own cache.
type share struct {
	next atomic.Int64
	end  int64
	_    [48]byte // fills the cache line
}

// joinElements is how many elements of partial sums one task adds up, at the least.
const joinElements = 1 << 15

func newLoop(p *Plan, g *group, actions []action, partialSize int) *loop {
	l := &loop{plan: p, actions: actions, rows: g.rows, tileRows: g.tileRows, taskRows: g.taskRows, partialSize: partialSize}
	l.tasks = (l.rows + l.taskRows - 1) / l.taskRows
	for _, n := range g.roots {
		if n.partial() {
			code := kernel.Add
			if n.role == reduction {
				code = n.code
			}
			l.totals = append(l.totals, total{code, n.buffer})
		}
	}
	l.joinTasks = min(maxTasks, 1+partialSize*l.tasks/joinElements)
	l.work, l.join = l.runShare, l.joinPart
	return l
}

func (l *loop) run([][]float64) error {
	p, threads := l.plan, 1
	if l.tasks > 1 {
		threads = min(l.tasks, kernel.Workers())
	}
	for len(p.workers) < threads {
		w := &worker{slots: slices.Clone(p.slots)}
		w.slots[scratchSlot] = kernel.Aligned(p.scratchSize)
		p.workers = append(p.workers, w)
	}
	if len(l.shares) != threads {
		l.shares = make([]share, threads)
	}
	for i := range l.shares {
		l.shares[i].next.Store(int64(i * l.tasks / threads))
		l.shares[i].end = int64((i + 1) * l.tasks / threads)
		copy(p.workers[i].slots[fixedSlots:][:len(p.sizes)], p.slots[fixedSlots:])
	}
	kernel.Parallel(threads, l.work)
	if len(l.totals) > 0 {
		kernel.Parallel(l.joinTasks, l.join)
	}
	return nil
}

// runShare runs a thread's own tasks, and then any that the others have not begun.
func (l *loop) runShare(thread, _ int) {
	w := l.plan.workers[thread]
	for i := range l.shares {
		s := &l.shares[(thread+i)%len(l.shares)]
		for task := s.next.Add(1) - 1; task < s.end; task = s.next.Add(1) - 1 {
			l.runTask(w, int(task))
		}
	}
}

func (l *loop) partials(slots [][]float64, task int) []float64 {
	return slots[sharedSlot][l.partialsAt+task*l.partialSize:][:l.partialSize]
}

// identities holds the identity of each accumulation, as an operand of kernel.Map.
var identities = [...][]float64{kernel.Add: {nest.Identity(kernel.Add)}, kernel.Max: {nest.Identity(kernel.Max)}}

func (l *loop) runTask(w *worker, task int) {
	w.slots[partialSlot] = l.partials(w.slots, task)
	for _, t := range l.totals {
		kernel.Map(kernel.Copy, t.buffer.partial.data(w.slots), identities[t.code], nil, nil)
	}
	end := min(l.rows, (task+1)*l.taskRows)
	for from := task * l.taskRows; from < end; from += l.tileRows {
		_ = l.plan.runActions(l.actions, w, span{from, min(end, from+l.tileRows)}) // only calls fail, and none is tiled
	}
}

// joinPart adds up the tasks' parts of a share of each total, in the order of the tasks.
func (l *loop) joinPart(_, part int) {
	slots := l.plan.slots
	for _, t := range l.totals {
		all := t.buffer.data(slots)
		from, to := part*len(all)/l.joinTasks, (part+1)*len(all)/l.joinTasks
		dst := all[from:to]
		copy(dst, l.partials(slots, 0)[t.buffer.partial.offset+from:])
		for task := 1; task < l.tasks; task++ {
			kernel.Map(t.code, dst, dst, l.partials(slots, task)[t.buffer.partial.offset+from:][:len(dst)], nil)
		}
	}
}
