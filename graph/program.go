package graph

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// A Program computes fixed outputs from fixed inputs, in buffers that it owns. It serves one
// goroutine at a time, and a Run that begins during another is an error; compile one for each goroutine.
type Program struct {
	inputs, outputs []*Expr
	order           []*Expr // everything below the outputs
	plan            *fuse.Plan
	isBody          bool
	running         atomic.Bool
}

// Compile returns a program that computes the outputs. The inputs are the variables on which they depend.
func Compile(inputs, outputs []*Expr) (*Program, error) {
	p, err := planned(inputs, outputs)
	if err != nil {
		return nil, err
	}
	if err := checkMemory("the program's inputs and results", slices.Concat(inputs, outputs)); err != nil {
		return nil, err
	}
	for i, x := range inputs {
		p.plan.Inputs[i] = kernel.Aligned(x.shape.Size())
	}
	for i, e := range outputs {
		p.plan.Outputs[i] = kernel.Aligned(e.shape.Size())
	}
	return p, nil
}

// CompileBody is Compile for the body of an op that loops. The program lets NaN and infinity pass
// without an error.
func CompileBody(inputs, outputs []*Expr) (*Program, error) {
	p, err := Compile(inputs, outputs)
	if err == nil {
		p.isBody = true
	}
	return p, err
}

// planned returns a program whose plan has no memory yet for its inputs and outputs.
func planned(inputs, outputs []*Expr) (p *Program, err error) {
	err = recovered(func() (err error) {
		p, err = build(inputs, outputs)
		return err
	})
	return p, err
}

func build(inputs, outputs []*Expr) (*Program, error) {
	if bad := failed(slices.Concat(outputs, inputs)...); bad != nil {
		return nil, bad.Err()
	}
	order, err := sorted(outputs, nil)
	if err != nil {
		return nil, err
	}
	var b fuse.Builder
	values := map[*Expr]fuse.Value{}
	for _, x := range inputs {
		if _, twice := values[x]; twice || !x.isVar() {
			return nil, fmt.Errorf("input %v is not a variable, or is listed twice", x)
		}
		values[x] = b.Input(x.shape)
	}
	lookup := func(exprs []*Expr) []fuse.Value {
		out := make([]fuse.Value, len(exprs))
		for i, e := range exprs {
			out[i] = values[e]
		}
		return out
	}
	for _, e := range order {
		if !e.isVar() {
			values[e] = e.addTo(&b, lookup(e.args))
		} else if _, listed := values[e]; !listed {
			return nil, fmt.Errorf("%s: variable %v is not among the inputs", e.where(), e)
		}
	}
	plan, err := b.Plan(lookup(outputs))
	if err != nil {
		return nil, err
	}
	return &Program{inputs: slices.Clone(inputs), outputs: slices.Clone(outputs), order: order, plan: plan}, nil
}

func (e *Expr) addTo(b *fuse.Builder, args []fuse.Value) fuse.Value {
	switch op := e.op.(type) {
	case nil:
		return b.Const(e.data, e.shape)
	case fuse.Former:
		return b.Apply(op.Form(), e.shape, args...)
	}
	call := fuse.Call{New: e.kernel}
	_, call.Concurrent = e.op.(fuse.Concurrent)
	if reflect.ValueOf(e.op).Comparable() {
		call.Key = e.op
	}
	return b.Call(call, e.shape, args...)
}

// Run computes the outputs from one flat slice for each input. A nil input keeps its value from the
// last run, or zeros at first. The results belong to the program: read them before the next run, and
// do not change them.
//
// If an output holds NaN or infinity, Run returns the results together with a *NonFiniteError.
func (p *Program) Run(inputs ...[]float64) ([][]float64, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if !p.running.CompareAndSwap(false, true) {
		return nil, errors.New("the program is already running: compile one for each goroutine")
	}
	defer p.running.Store(false)
	if len(inputs) != len(p.inputs) {
		return nil, fmt.Errorf("%d inputs for a program that takes %d", len(inputs), len(p.inputs))
	}
	for i, in := range inputs {
		if in != nil && len(in) != len(p.plan.Inputs[i]) {
			return nil, fmt.Errorf("%d values for input %v", len(in), p.inputs[i])
		}
	}
	for i, in := range inputs {
		copy(p.plan.Inputs[i], in)
	}
	if err := recovered(p.plan.Run); err != nil {
		return nil, err
	}
	if !p.isBody && slices.ContainsFunc(p.plan.Outputs, notFinite) {
		return p.plan.Outputs, p.nonFinite()
	}
	return p.plan.Outputs, nil
}

func (p *Program) check() error {
	if p == nil || p.plan == nil {
		return errors.New("the program was not made by Compile")
	}
	return nil
}
