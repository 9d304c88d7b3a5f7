package fuse

import "github.com/gradus-go/gradus/internal/kernel"

const (
	tileRows = 512 // the live columns of a tile stay in the first-level cache
	taskWork = 512 // instructions on whole tiles that make a task worth a thread
)

// An operand says where a column's tile is found.
type operand struct {
	place  uint8
	offset int       // of a register
	data   []float64 // of memory or a uniform value
}

const (
	register = iota // scratch of the worker
	memory          // contiguous in a tensor
	uniform         // one number for all rows
)

func (o *operand) tile(registers []float64, first, rows int) []float64 {
	switch o.place {
	case register:
		return registers[o.offset : o.offset+rows]
	case memory:
		return o.data[first : first+rows]
	}
	return o.data
}

// An instruction computes dst from args, or else moves it.
type instruction struct {
	code kernel.Code
	dst  operand
	args [3]operand
	move func(tile []float64, firstRow int)
}

// A loop runs a group of nodes a tile at a time. Tiles and tasks are cut by the loop's size alone,
// and partial reductions are joined in order, so the result does not depend on the threads.
type loop struct {
	rows, taskRows int
	code           []instruction
	totals         []total
	scratch        int   // elements of all registers
	free           []int // offsets of the registers that hold nothing
	registers      [][]float64
	task           func(worker, task int)
}

// A total is one element of a reduction over the rows.
type total struct {
	code     kernel.Code
	dst      *float64
	partials []float64 // one for each tile
}

func newLoop(group []*node) *loop {
	l := &loop{rows: group[0].rows}
	s := splitter{computed: map[*node][]*column{}, read: map[reading][]*column{}}
	var stored []*node
	for _, n := range group {
		s.computed[n] = s.columnsOf(n)
		if n.stored {
			stored = append(stored, n)
			for _, c := range s.computed[n] {
				c.use()
			}
		}
	}
	// What takes over memory that the loop reads waits in registers until the tile has been read.
	var last []func()
	for _, n := range stored {
		for k, c := range s.computed[n] {
			if n.heirOf == nil {
				l.store(n, k, c)
				continue
			}
			if c.place != register {
				c = copyOf(c)
			}
			l.emit(c)
			last = append(last, func() { l.store(n, k, c) })
		}
	}
	for _, store := range last {
		store()
	}
	l.taskRows = tileRows * max(1, taskWork/len(l.code))
	l.task = l.runTask
	return l
}

// use counts one more reader of the column.
func (c *column) use() {
	if c.uses++; c.uses == 1 {
		for _, a := range c.args {
			a.use()
		}
	}
}

// copyOf returns a copy that takes over one use of c.
func copyOf(c *column) *column { return &column{code: kernel.Copy, args: []*column{c}, uses: 1} }

// store emits the code that writes c as column k of n.
func (l *loop) store(n *node, k int, c *column) {
	var move func([]float64, int)
	if n.stride == 0 {
		t := total{n.form.Code, &n.data[k], make([]float64, (l.rows+tileRows-1)/tileRows)}
		l.totals = append(l.totals, t)
		move = func(tile []float64, first int) { t.partials[first/tileRows] = fold(t.code, identity(t.code), tile) }
	} else {
		starts, stride := n.storedColumns(l.rows, n.stride)
		data := starts[k]
		move = func(tile []float64, first int) { storeStrided(data[first*stride:], tile, stride) }
		if stride == 1 {
			if c.emitted || c.place != register {
				c = copyOf(c)
			}
			c.operand, move = operand{place: memory, data: data}, nil
		}
	}
	if c.place == uniform {
		c = copyOf(c)
	}
	l.emit(c)
	if move != nil {
		l.code = append(l.code, instruction{dst: c.operand, move: move})
	}
	l.release(c)
}

// emit appends the code for a column, depth first, so that few registers are live at once.
func (l *loop) emit(c *column) {
	if c.emitted || c.args == nil && c.load == nil {
		return
	}
	c.emitted = true
	in := instruction{code: c.code, move: c.load}
	for i := range in.args {
		in.args[i].place = uniform
	}
	for i, a := range c.args {
		l.emit(a)
		in.args[i] = a.operand
	}
	for _, a := range c.args {
		l.release(a)
	}
	if c.place == register {
		c.offset = l.allocate()
	}
	in.dst = c.operand
	l.code = append(l.code, in)
}

func (l *loop) allocate() (offset int) {
	if last := len(l.free) - 1; last >= 0 {
		offset, l.free = l.free[last], l.free[:last]
		return offset
	}
	offset = l.scratch
	l.scratch += wholeLines(min(l.rows, tileRows))
	return offset
}

func (l *loop) release(c *column) {
	if c.uses--; c.uses == 0 && c.place == register {
		l.free = append(l.free, c.offset)
	}
}

func (l *loop) run() error {
	tasks := (l.rows + l.taskRows - 1) / l.taskRows
	workers := 1
	if tasks > 1 {
		workers = kernel.Workers()
	}
	for len(l.registers) < workers {
		l.registers = append(l.registers, make([]float64, l.scratch))
	}
	if tasks > 1 {
		kernel.Parallel(tasks, l.task)
	} else {
		l.runTask(0, 0)
	}
	for _, t := range l.totals {
		*t.dst = fold(t.code, identity(t.code), t.partials)
	}
	return nil
}

func (l *loop) runTask(worker, task int) {
	registers, end := l.registers[worker], min(l.rows, (task+1)*l.taskRows)
	for first := task * l.taskRows; first < end; first += tileRows {
		rows := min(tileRows, end-first)
		for i := range l.code {
			in := &l.code[i]
			dst := in.dst.tile(registers, first, rows)
			if in.move != nil {
				in.move(dst, first)
				continue
			}
			kernel.Map(in.code, dst, in.args[0].tile(registers, first, rows),
				in.args[1].tile(registers, first, rows), in.args[2].tile(registers, first, rows))
		}
	}
}
