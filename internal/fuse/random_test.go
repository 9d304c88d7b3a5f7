package fuse

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/internal/kernel"
)

var programs = flag.Int("programs", 1000, "how many random programs to compare with plain evaluation")

// Lengths on both sides of the planner's thresholds: unrolling, vectors and their copies, Gemm's blocks
// and the rows of a tile. Products of them straddle those for tiles, tasks, packing and partial sums.
var (
	shortLengths = []int{1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 11, 12, 15, 16, 17}
	longLengths  = []int{12, 16, 31, 32, 33, 63, 64, 65, 95, 97, 130, 255, 257, 700, 4100, 9000}
)

const largestArray = 150_000

// An array is one step of a random program, with its value by plain evaluation.
type array struct {
	text  string
	shape []int
	data  []float64
	build func(b *Builder, args []Value) Value // nil for an input
	args  []*array
}

type generator struct {
	*rand.Rand
	lengths []int // few, so that shapes often fit together
	arrays  []*array
	pool    []*array // those that later steps may read: large values would magnify rounding errors
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) add(a *array) *array {
	a.text = fmt.Sprintf("v%d%v = %s", len(g.arrays), a.shape, a.text)
	for _, arg := range a.args {
		a.text += " " + arg.text[:strings.Index(arg.text, "[")]
	}
	if g.arrays = append(g.arrays, a); kernel.MaxAbs(a.data) < 10 {
		g.pool = append(g.pool, a)
	}
	return a
}

// leaf adds an input or a constant, of which a tenth is zeros.
func (g *generator) leaf(shape []int) *array {
	a := &array{text: "input", shape: shape, data: make([]float64, Size(shape))}
	for i := range a.data {
		if g.IntN(10) > 0 {
			a.data[i] = g.NormFloat64()
		}
	}
	if g.IntN(3) == 0 {
		a.text, a.build = "constant", func(b *Builder, _ []Value) Value { return b.Const(a.data, shape) }
	}
	return g.add(a)
}

func (g *generator) number(x float64) *array {
	data := []float64{x}
	return g.add(&array{text: fmt.Sprint(x), data: data, build: func(b *Builder, _ []Value) Value { return b.Const(data, nil) }})
}

// apply adds an operation, which one time in twenty is hidden from the planner in a call.
func (g *generator) apply(f Form, shape []int, args ...*array) *array {
	if Size(shape) > largestArray {
		return args[0]
	}
	var shapes [][]int
	var data [][]float64
	for _, a := range args {
		shapes, data = append(shapes, a.shape), append(data, a.data)
	}
	a := &array{text: fmt.Sprintf("%+v", f), shape: shape, data: make([]float64, Size(shape)), args: args}
	_ = Plain(f, shape, shapes)(a.data, data)
	a.build = func(b *Builder, args []Value) Value { return b.Apply(f, shape, args...) }
	if g.IntN(20) == 0 {
		c := Call{Concurrent: g.IntN(2) == 0, New: func([]any) (Kernel, any) { return Plain(f, shape, shapes), nil }}
		a.text, a.build = "call of "+a.text, func(b *Builder, args []Value) Value { return b.Call(c, shape, args...) }
	}
	return g.add(a)
}

func (g *generator) each(code kernel.Code, args ...*array) *array {
	var shapes [][]int
	for _, a := range args {
		shapes = append(shapes, a.shape)
	}
	shape, _ := Broadcast(shapes...)
	return g.apply(Form{Kind: Map, Code: code}, shape, args...)
}

// like returns an array that broadcasts against a shape, from those so far if one does.
func (g *generator) like(shape []int) *array {
	for range 6 {
		a := pick(g, g.pool...)
		if both, ok := Broadcast(shape, a.shape); ok && Size(both) <= largestArray {
			return a
		}
	}
	shape = slices.Clone(shape)
	for axis := range shape {
		shape[axis] = pick(g, 1, shape[axis], shape[axis])
	}
	return g.leaf(shape)
}

func (g *generator) positions(count, length int) Index {
	at, shift := make([]int, count), g.IntN(length)
	rolls := g.IntN(3) == 0
	for k := range at {
		if at[k] = g.IntN(length); rolls {
			at[k] = (k + shift) % length
		}
	}
	return List(at)
}

// grow adds a step or a few. Each is continuous and keeps values moderate, so rounding errors stay small.
func (g *generator) grow() {
	x := g.pool[len(g.pool)-1-g.IntN(min(4, len(g.pool)))]
	if len(x.shape) == 0 || Size(x.shape) == 0 {
		x = g.arrays[0]
	}
	rank := len(x.shape)
	axis := g.IntN(rank)
	n := x.shape[axis]
	from := pick(g, 0, 1, g.IntN(n)) % n
	count := pick(g, n-from, n-from, max(1, n-from-1), 1, g.IntN(n-from+1))
	other := pick(g, g.lengths...)
	slice := func(from, count int) *array {
		return g.apply(Form{Kind: Take, Axis: axis, Index: Range(from, count)}, withLength(x.shape, axis, count), x)
	}
	switch g.IntN(20) {
	case 0, 1:
		g.each(pick(g, kernel.Neg, kernel.Abs, kernel.Sin, kernel.Cos, kernel.Tanh, kernel.Sigmoid, kernel.Softplus), x)
	case 2, 3, 4:
		g.each(pick(g, kernel.Add, kernel.Sub, kernel.Max, kernel.Min), x, g.like(x.shape))
	case 5:
		y := g.like(x.shape)
		g.each(kernel.Tanh, g.each(pick(g, kernel.Mul, kernel.MulZero), y, x))
	case 6:
		positive := g.each(kernel.Add, g.each(kernel.Sigmoid, x), g.number(0.5))
		g.each(pick(g, kernel.Div, kernel.Pow), positive, g.number(pick(g, -1.5, -1, 0.3, 0.5, 1, 2, 3)))
	case 7, 8, 9:
		kept := withLength(x.shape, axis, 1)
		for a := range kept {
			kept[a] = pick(g, 1, kept[a], kept[a], kept[a])
		}
		total := g.apply(Form{Kind: Reduce, Code: pick(g, kernel.Add, kernel.Add, kernel.Max)}, kept, x)
		g.each(kernel.Mul, total, g.number(float64(Size(kept))/float64(Size(x.shape))))
	case 10:
		perm := g.Perm(rank)
		g.apply(Form{Kind: Transpose, Perm: perm}, Value{shape: x.shape}.transposed(perm).shape, x)
	case 11:
		shape := pick(g, []int{Size(x.shape)}, []int{x.shape[0], Size(x.shape[1:])}, []int{Size(x.shape) / n, n}, squeezed(x.shape))
		g.apply(Form{Kind: Reshape}, shape, x)
	case 12: // all pairs along an axis
		if rank < 4 {
			column := g.apply(Form{Kind: Reshape}, slices.Insert(slices.Clone(x.shape), axis+1, 1), x)
			g.each(kernel.Sub, column, g.apply(Form{Kind: Reshape}, slices.Insert(slices.Clone(x.shape), axis, 1), x))
		}
	case 13:
		g.each(kernel.Sub, slice(from, count), slice(n-count, count))
	case 14:
		part := slice(from, count)
		g.each(kernel.Add, x, g.apply(Form{Kind: Scatter, Axis: axis, Index: Range(g.IntN(n-count+1), count)}, x.shape, part))
	case 15:
		parts, length := []*array{x}, n
		for range pick(g, 1, 1, 2, 12) {
			k := pick(g, 1, count)
			parts, length = append(parts, g.each(kernel.Sin, slice(g.IntN(n-k+1), k))), length+k
		}
		g.apply(Form{Kind: Concat, Axis: axis}, withLength(x.shape, axis, length), parts...)
	case 16:
		count := pick(g, n, other)
		g.apply(Form{Kind: Take, Axis: axis, Index: g.positions(count, n)}, withLength(x.shape, axis, count), x)
	case 17:
		length := pick(g, n, other, 1+n/20)
		g.each(kernel.Tanh, g.apply(Form{Kind: Scatter, Axis: axis, Index: g.positions(n, length)}, withLength(x.shape, axis, length), x))
	default:
		if rank >= 2 {
			g.product(x, other)
		}
	}
}

// product multiplies x by itself or by a new factor, and may sum the batch as a cotangent does.
func (g *generator) product(x *array, cols int) {
	f := Form{Kind: MatMul, Transposed: [2]bool{g.IntN(2) == 0, g.IntN(2) == 0}, SkipsZeros: [2]bool{g.IntN(2) == 0, g.IntN(2) == 0}}
	batch := x.shape[:len(x.shape)-2]
	rows, depth := x.shape[len(batch)], x.shape[len(batch)+1]
	if f.Transposed[0] {
		rows, depth = depth, rows
	}
	y := x
	if g.IntN(2) == 0 && Size(batch)*depth*cols <= largestArray {
		y = g.leaf(slices.Concat(pick(g, nil, batch), map[bool][]int{false: {depth, cols}, true: {cols, depth}}[f.Transposed[1]]))
	} else {
		f.Transposed[1], cols = !f.Transposed[0], rows
	}
	p := g.apply(f, slices.Concat(batch, []int{rows, cols}), x, y)
	if len(batch) > 0 && g.IntN(2) == 0 {
		p = g.apply(Form{Kind: Reduce, Code: kernel.Add}, withLength(p.shape, 0, 1), p)
	}
	g.each(kernel.Mul, p, g.number(1/float64(depth)))
}

func randomProgram(seed uint64) (all, outputs []*array) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.lengths = []int{pick(g, shortLengths...), pick(g, shortLengths...), pick(g, longLengths...), pick(g, longLengths...)}
	for len(g.arrays) == 0 {
		shape := make([]int, 1+g.IntN(4))
		for axis := range shape {
			shape[axis] = pick(g, g.lengths...)
		}
		if Size(shape) <= largestArray {
			g.leaf(shape)
		}
	}
	for range 2 + g.IntN(14) {
		g.grow()
	}
	outputs = []*array{g.arrays[len(g.arrays)-1]}
	for range g.IntN(4) {
		outputs = append(outputs, pick(g, g.arrays...))
	}
	return g.arrays, outputs
}

// planOf compiles a program, and gives its outputs memory that is full of NaN.
func planOf(t *testing.T, all, outputs []*array) *Plan {
	var b Builder
	var inputs [][]float64
	values := map[*array]Value{}
	lookup := func(arrays []*array) (out []Value) {
		for _, a := range arrays {
			out = append(out, values[a])
		}
		return out
	}
	for _, a := range all {
		if a.build == nil {
			values[a], inputs = b.Input(a.shape), append(inputs, a.data)
		} else {
			values[a] = a.build(&b, lookup(a.args))
		}
	}
	p, err := b.Plan(lookup(outputs))
	if err != nil {
		t.Fatal(err)
	}
	copy(p.Inputs, inputs)
	for i, a := range outputs {
		p.Outputs[i] = slices.Repeat([]float64{math.NaN()}, len(a.data))
	}
	return p
}

// firstMismatch runs a program on one thread and then on three, which must give the same bits.
func firstMismatch(t *testing.T, all, outputs []*array) string {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := planOf(t, all, outputs)
	if err := p.Run(); err != nil {
		return err.Error()
	}
	alone := slices.Concat(p.Outputs...)
	for i, a := range outputs {
		for k, want := range a.data {
			if got := p.Outputs[i][k]; got != want && !(math.Abs(got-want) <= 1e-10*max(1, math.Abs(want))) {
				return fmt.Sprintf("%s holds %v at %d, want %v", a.text, got, k, want)
			}
		}
	}
	runtime.GOMAXPROCS(3)
	if err := p.Run(); err != nil || !slices.Equal(alone, slices.Concat(p.Outputs...)) {
		return fmt.Sprint("a second run, on three threads, differs: ", err)
	}
	return ""
}

func TestRandomProgramsMatchPlainEvaluation(t *testing.T) {
	count := *programs
	if testing.Short() {
		count /= 10
	}
	limits := copyLimits
	defer func() { copyLimits = limits }()
	for seed := range uint64(count) {
		copyLimits = limits[[]int{0, 0, 0, 1, 2}[seed%5]:] // as if the program were long
		all, outputs := randomProgram(seed)
		fault := firstMismatch(t, all, outputs)
		if fault == "" {
			continue
		}
		for _, a := range all { // the first step that goes wrong alone, if there is one
			if early := firstMismatch(t, all, []*array{a}); early != "" {
				outputs, fault = []*array{a}, early
				break
			}
		}
		t.Fatalf("seed %d: %s\n%s", seed, fault, listing(outputs, map[*array]bool{}))
	}
}

// listing returns the steps on which some arrays depend.
func listing(arrays []*array, listed map[*array]bool) (text string) {
	for _, a := range arrays {
		if !listed[a] {
			listed[a] = true
			text += listing(a.args, listed) + a.text + "\n"
		}
	}
	return text
}
