package stock

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/gradus-go/gradus/internal/limit"
)

// A Function is a formula in gorgonia's ops. It is compiled once for each set of shapes that it meets.
type Function struct {
	formula  func(args []Node) Node
	programs map[string]*program
}

// NewFunction returns the function that a formula describes.
func NewFunction(formula func(args []Node) Node) *Function {
	return &Function{formula, map[string]*program{}}
}

// Call returns the function's value, and records the call for [Gradient].
func (f *Function) Call(args ...*Value) *Value {
	for _, arg := range args {
		if arg.Err != nil {
			return arg
		}
	}
	results, err := f.run(args, nil)
	if err != nil {
		return &Value{Err: err}
	}
	result := results[0]
	result.args = args
	result.pullBack = func(cotangent []float64, wanted []int) ([]*Value, error) {
		return f.run(append(slices.Clip(args), Matrix(cotangent, result.Rows, result.Cols)), wanted)
	}
	return result
}

// run returns the function's value if wanted is empty. Otherwise the last input is a cotangent, and
// the results are the gradients of Σ cotangent·value in the wanted arguments.
func (f *Function) run(inputs []*Value, wanted []int) ([]*Value, error) {
	shapes := make([][2]int, len(inputs))
	for i, v := range inputs {
		shapes[i] = [2]int{v.Rows, v.Cols}
	}
	key := fmt.Sprint(shapes, wanted)
	if f.programs[key] == nil {
		p, err := f.compile(shapes, wanted)
		if err != nil {
			return nil, err
		}
		f.programs[key] = p
	}
	return f.programs[key].run(inputs)
}

// A program is a graph on gorgonia's tape machine.
type program struct {
	graph           *gorgonia.ExprGraph
	inputs, outputs []Node
	differentiated  bool
	results         []*gorgonia.Value // where the machine leaves each output
	machine         gorgonia.VM
}

// maxSalts bounds the search for names under which no hashes collide. In a graph of 10,000 nodes,
// they do about one time in a hundred.
const maxSalts = 8

func (f *Function) compile(shapes [][2]int, wanted []int) (p *program, err error) {
	defer func() {
		if r := recover(); r != nil {
			p, err = nil, fmt.Errorf("building a graph of gorgonia's ops: %v", r)
		}
	}()
	previous := f.build(shapes, wanted, 0)
	for salt := 1; salt < maxSalts; salt++ {
		p = f.build(shapes, wanted, salt)
		if nodes := p.graph.AllNodes(); len(nodes) == len(previous.graph.AllNodes()) && distinctHashes(nodes) {
			return p, p.load()
		}
		previous = p
	}
	return nil, errors.New("gorgonia merges distinct nodes of this graph")
}

func distinctHashes(nodes gorgonia.Nodes) bool {
	hashes := map[uint32]bool{}
	for _, n := range nodes {
		hashes[n.Hashcode()] = true
	}
	return len(hashes) == len(nodes)
}

// build writes the formula, and its gradients if any are wanted, into a fresh graph.
func (f *Function) build(shapes [][2]int, wanted []int, salt int) *program {
	b := &builder{ExprGraph: gorgonia.NewGraph(), salt: salt, filled: map[filling]Node{}}
	p := &program{graph: b.ExprGraph, differentiated: len(wanted) > 0}
	for _, shape := range shapes {
		p.inputs = append(p.inputs, b.input(shape[0], shape[1]))
	}
	if p.differentiated {
		last := len(p.inputs) - 1
		p.outputs = differentiate(f.formula(p.inputs[:last]).Mul(p.inputs[last]).Sum(), p.inputs, wanted)
	} else {
		p.outputs = []Node{f.formula(p.inputs)}
	}
	for i, output := range p.outputs {
		// Two arguments may have one node as their gradient, and it is then read once.
		if first := slices.IndexFunc(p.outputs, func(n Node) bool { return n.node == output.node }); first < i {
			p.results = append(p.results, p.results[first])
			continue
		}
		p.results = append(p.results, new(gorgonia.Value))
		gorgonia.Read(output.node, p.results[i])
	}
	return p
}

// differentiate returns the gradients of a 1×1 matrix in the wanted inputs.
func differentiate(total Node, inputs []Node, wanted []int) (gradients []Node) {
	var variables gorgonia.Nodes
	for _, i := range wanted {
		variables = append(variables, inputs[i].node)
	}
	const copies = 4 // a 1×1 matrix is stored as 2×2
	nodes, err := gorgonia.Grad(gorgonia.Must(gorgonia.Sum(total.Scale(1.0/copies).node)), variables...)
	if err != nil {
		panic(err)
	}
	for k, i := range wanted {
		gradients = append(gradients, Node{inputs[i].Rows, inputs[i].Cols, total.graph, nodes[k]})
	}
	return gradients
}

// load compiles what the outputs need. That leaves out the gradients in the constants, which Grad also writes.
func (p *program) load() error {
	var roots gorgonia.Nodes
	for _, output := range p.outputs {
		roots = append(roots, output.node)
	}
	needed := p.graph.SubgraphRoots(roots.Set()...)
	var bytes float64
	for _, n := range needed.AllNodes() {
		bytes += 8 * float64(n.Shape().TotalSize())
	}
	if err := limit.CheckMemory("a graph of gorgonia's own ops", bytes); err != nil {
		return err
	}
	p.machine = gorgonia.NewTapeMachine(needed)
	runtime.SetFinalizer(p.machine, nil) // it only serves CUDA, and would keep the graph from being collected promptly
	return nil
}

func (p *program) run(inputs []*Value) ([]*Value, error) {
	var err error
	for i, v := range inputs {
		err = cmp.Or(err, gorgonia.Let(p.inputs[i].node, v.tensor()))
	}
	if err != nil {
		return nil, err
	}
	p.machine.Reset() // or the machine would return its last results
	if err := p.machine.RunAll(); err != nil {
		return nil, err
	}
	values := make([]*Value, len(p.outputs))
	for i, output := range p.outputs {
		values[i] = p.unpack((*p.results[i]).(*tensor.Dense).Float64s(), output.Rows, output.Cols)
	}
	return values, nil
}

// unpack copies a matrix out of its stored form. The stored copies of a value are equal, and those of
// a gradient add up.
func (p *program) unpack(data []float64, rows, cols int) *Value {
	if rows > 1 && cols > 1 {
		return Matrix(slices.Clone(data), rows, cols)
	}
	v := Matrix(make([]float64, rows*cols), rows, cols)
	for r := range stored(rows) {
		for c := range stored(cols) {
			if isFirstCopy := r < rows && c < cols; isFirstCopy || p.differentiated {
				v.Data[r%rows*cols+c%cols] += data[r*stored(cols)+c]
			}
		}
	}
	return v
}
