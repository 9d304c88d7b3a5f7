package graph_test

import (
	"errors"
	"io"
	"math"
	"runtime"
	"sync"
	"testing"
	"weak"

	"gorgonia.org/gorgonia"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func TestMisuseIsAnError(t *testing.T) {
	for _, p := range []*graph.Program{nil, {}} {
		_, err := p.Run()
		mentions(t, err, "Compile")
		mentions(t, p.WriteDOT(io.Discard), "Compile")
	}
	x, c := graph.Var("x", 2), graph.Scalar(2)
	mentions(t, graph.JVP(x, x, c).Err(), "JVP", "direction", "x(2)")
	mentions(t, graph.HVP(ops.Sum(x), x, c).Err(), "HVP", "direction", "x(2)")
	mentions(t, graph.Substitute(exprs{ops.Pow(x, c)}, exprs{c}, exprs{graph.Scalar(3)})[0].Err(), "is a constant")

	_, err := graph.Apply(ops.Add(x, x).Op(), vector(1, 2)).Value()
	mentions(t, err, "panic")
	mentions(t, graph.Grad(graph.Apply(nameless{}, ops.Sum(x)), x)[0].Err(), "no name")
}

type nameless struct{ custom }

func (nameless) String() string { panic("no name") }

func TestObjectiveIsSafeToShare(t *testing.T) {
	vars := exprs{graph.Var("a"), graph.Var("b")}
	f, err := graph.Objective(ops.Div(vars[0], vars[1]), vars...)
	if err != nil {
		t.Fatal(err)
	}
	vars[0], vars[1] = vars[1], vars[0] // the caller's slice is the caller's
	var group sync.WaitGroup
	for a := range 4 {
		group.Go(func() {
			for range 200 {
				if value, err := f(nil, []float64{float64(a), 2}); value != float64(a)/2 || err != nil {
					t.Errorf("%d/2 = %v, %v", a, value, err)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestGorgoniaObjectiveReportsNaN(t *testing.T) {
	value, err := gorgoniaObjective(t, gorgonia.Log)(nil, []float64{-1, 1, 1, 1, 1, 1})
	if nonFinite := new(graph.NonFiniteError); !math.IsNaN(value) || !errors.As(err, &nonFinite) {
		t.Errorf("got %v, %v", value, err)
	}
}

func TestFinishedProgramsAreFreed(t *testing.T) {
	x := graph.Var("x", 100)
	p, err := graph.Compile(exprs{x}, exprs{ops.Sin(x)})
	if err != nil {
		t.Fatal(err)
	}
	out, err := p.Run(nil)
	if err != nil {
		t.Fatal(err)
	}
	buffer := weak.Make(&out[0][0])
	for tries := 0; buffer.Value() != nil; tries++ {
		if tries == 100 {
			t.Fatal("the program's buffer outlives it")
		}
		runtime.GC()
		runtime.Gosched()
	}
}

// waiting is an identity whose kernel reports that it has begun, and then waits to be released.
type waiting struct {
	custom
	begun, release chan struct{}
}

func (w waiting) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		close(w.begun)
		<-w.release
		copy(dst, args[0])
		return nil
	}
}

func TestTwoGoroutinesInOneProgramIsAnError(t *testing.T) {
	x, op := graph.Var("x"), waiting{begun: make(chan struct{}), release: make(chan struct{})}
	p, err := graph.Compile(exprs{x}, exprs{graph.Apply(op, x)})
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	group.Go(func() {
		if out, err := p.Run([]float64{1}); err != nil || out[0][0] != 1 {
			t.Errorf("the first run gave %v, %v", out, err)
		}
	})
	<-op.begun
	_, err = p.Run([]float64{2})
	close(op.release)
	group.Wait()
	mentions(t, err, "one for each goroutine")
}

func TestMergedGorgoniaInputsAreAnError(t *testing.T) {
	g := gorgonia.NewGraph()
	x := gorgonia.NewVector(g, gorgonia.Float64, gorgonia.WithShape(2))
	y := gorgonia.NewVector(g, gorgonia.Float64, gorgonia.WithShape(2))
	_, err := graph.FromGorgonia(gorgonia.Must(gorgonia.Mul(x, y)), x, y)
	mentions(t, err, "one node", "names")
}
