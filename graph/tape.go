package graph

import (
	"runtime"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/gradus-go/gradus/internal/fuse"
)

// maxTapeOps bounds the gorgonia graph, whose compilation is quadratic. A longer plan gives each op
// several consecutive steps.
const maxTapeOps = 64

// A tape runs a plan on gorgonia's TapeMachine.
type tape struct {
	machine gorgonia.VM
	err     error // of the step that failed; gorgonia hides the errors that it wraps
}

func newTape(plan *fuse.Plan) (*tape, error) {
	t := &tape{}
	return t, unmerged(func(l *lowering) error {
		if err := t.lower(l, plan.Steps); err != nil {
			return err
		}
		hashes := map[uint32]bool{}
		for n := range l.nodes {
			hashes[n.Hashcode()] = true
		}
		if len(hashes) != len(l.nodes) {
			return errMerged
		}
		t.machine = gorgonia.NewTapeMachine(l.graph)
		// Its finalizer only serves CUDA, and would keep it for ever: the machine's ops lead back to it.
		runtime.SetFinalizer(t.machine, nil)
		return nil
	})
}

// lower adds an op for each batch of steps, on the ops whose buffers it reads. All hang from one
// input, which stands for the program's inputs and constants.
func (t *tape) lower(l *lowering, steps []fuse.Step) error {
	source, err := l.input(0)
	if err != nil {
		return err
	}
	if err := gorgonia.Let(source, vector(nil)); err != nil {
		return err
	}
	var ops gorgonia.Nodes
	batchSize := len(steps)/maxTapeOps + 1
	for batch := range slices.Chunk(steps, batchSize) {
		children := gorgonia.Nodes{source}
		for _, step := range batch {
			for _, earlier := range step.After {
				if k := earlier / batchSize; k < len(ops) && !slices.Contains(children, ops[k]) {
					children = append(children, ops[k])
				}
			}
		}
		value := vector(batch[len(batch)-1].Buffer)
		op, err := l.apply(&adapter{size: value.Size(), do: func() (gorgonia.Value, error) {
			t.err = runSteps(batch)
			return value, t.err
		}}, children...)
		if err != nil {
			return err
		}
		ops = append(ops, op)
	}
	return nil
}

func (t *tape) run() error {
	t.machine.Reset()
	t.err = nil
	err := t.machine.RunAll()
	if t.err != nil {
		return t.err
	}
	return err
}

// vector wraps a buffer as a gorgonia value.
func vector(buffer []float64) *tensor.Dense {
	if len(buffer) < vectorLength(0) {
		buffer = make([]float64, vectorLength(0))
	}
	return tensor.New(tensor.WithShape(len(buffer)), tensor.WithBacking(buffer))
}
