package stock_test

import (
	"math"
	"runtime"
	"slices"
	"testing"
	"weak"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/stock"
)

func wave(rows, cols int, phase float64) *stock.Value {
	return stock.Tabulate(rows, cols, func(r, c int) float64 { return math.Sin(phase + float64(3*r+7*c)) })
}

// Gorgonia's faults depend on shapes, so every op is tried with each axis of length 1.
func TestGradientsMatchDifferencesForAllShapes(t *testing.T) {
	f := stock.NewFunction(func(args []stock.Node) stock.Node {
		x, w := args[0], args[1]
		positive := x.Square().Shift(1)
		mixed := x.Softplus().Div(positive.RowSums()).Add(positive.Sqrt().Log()).Sub(x.PositivePart().Mul(x.Sum()))
		return mixed.Add(x).MatMul(w).Scale(0.3).Exp()
	})
	for shapes := range 8 {
		rows, inner, cols := 1+shapes&1*2, 1+shapes&2, 1+shapes&4
		x, w, weights := wave(rows, inner, 1), wave(inner, cols, 2), wave(rows, cols, 3).Data
		got, err := stock.Gradient(f.Call(x, w), weights, x)
		if err != nil {
			t.Fatal(err)
		}
		want := fd.Gradient(nil, func(x []float64) float64 {
			return floats.Dot(weights, f.Call(stock.Matrix(slices.Clone(x), rows, inner), w).Data)
		}, x.Data, &fd.Settings{Formula: fd.Central})
		if !floats.EqualApprox(got, want, 1e-7) || !floats.Equal(x.Data, wave(rows, inner, 1).Data) {
			t.Errorf("%d×%d by %d×%d: gradient %v, want %v; x is now %v", rows, inner, inner, cols, got, want, x.Data)
		}
	}
}

func TestSoftplusIsNotClamped(t *testing.T) {
	x := stock.Column([]float64{-700, -40, 0, 17, 800})
	y := stock.NewFunction(func(args []stock.Node) stock.Node { return args[0].Softplus() }).Call(x)
	slopes, err := stock.Gradient(y, slices.Repeat([]float64{1}, 5), x)
	if err != nil {
		t.Fatal(err)
	}
	want := []float64{math.Exp(-700), math.Exp(-40), math.Ln2, 17 + math.Log1p(math.Exp(-17)), 800}
	for i, z := range x.Data {
		if !(math.Abs(y.Data[i]/want[i]-1) < 1e-14 && math.Abs(slopes[i]*(1+math.Exp(-z))-1) < 1e-14) {
			t.Errorf("at %v: value %v and slope %v", z, y.Data[i], slopes[i])
		}
	}
}

// The entries of z = b + diag(rates)·z differ by 30 orders of magnitude, and the small one converges last.
func TestFixedPointConvergesEntryByEntry(t *testing.T) {
	sweep := stock.NewFunction(func(args []stock.Node) stock.Node { return args[0].Add(args[1].Mul(args[2])) })
	b, rates := stock.Column([]float64{1e15, 1e-15}), stock.Column([]float64{0.1, 0.9})
	z := stock.FixedPoint(func(z *stock.Value) *stock.Value { return sweep.Call(b, rates, z) }, 2, 0.9)
	gradient, err := stock.Gradient(z, b.Data, b)
	if err != nil {
		t.Fatal(err)
	}
	for i, rate := range rates.Data {
		want := b.Data[i] / (1 - rate)
		if !(math.Abs(z.Data[i]/want-1) < 1e-13 && math.Abs(gradient[i]/want-1) < 1e-13) {
			t.Errorf("entry %d is %v with gradient %v, want %v for both", i, z.Data[i], gradient[i], want)
		}
	}
}

func TestMistakesAreErrors(t *testing.T) {
	for name, formula := range map[string]func([]stock.Node) stock.Node{
		"sum":     func(args []stock.Node) stock.Node { return args[0].Add(args[1]) },
		"product": func(args []stock.Node) stock.Node { return args[0].MatMul(args[1]) },
	} {
		if stock.NewFunction(formula).Call(wave(2, 3, 0), wave(2, 2, 0)).Err == nil {
			t.Errorf("the %s of a 2×3 and a 2×2 matrix was taken", name)
		}
	}
}

func TestFunctionsAreCollected(t *testing.T) {
	x := wave(4, 4, 0)
	data := weak.Make(&x.Data[0])
	if err := stock.NewFunction(func(args []stock.Node) stock.Node { return args[0].Exp() }).Call(x).Err; err != nil {
		t.Fatal(err)
	}
	for tries := 0; data.Value() != nil; tries++ {
		if tries == 100 {
			t.Fatal("the graph still holds its input")
		}
		runtime.GC()
	}
}
