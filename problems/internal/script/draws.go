package script

import (
	"math/rand/v2"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// Draws are fixed values that the seed decides. The top level takes them from one stream. Each entry
// point begins a second stream afresh, so that objective and gradient see the same numbers.
const (
	topLevelStream = 0x64726177 + iota // far from the streams that solvers and checks take from the seed
	entryPointStream
)

func init() {
	define("normal", "shape?", numbers, func(c *call) *graph.Expr { return draw(c, (*rand.Rand).NormFloat64) })
	define("uniform", "shape?", numbers, func(c *call) *graph.Expr { return draw(c, (*rand.Rand).Float64) })
}

// newStream returns the generator for a run that is about to begin.
func (s *Script) newStream() *rand.Rand {
	if s.globals == nil {
		return rand.New(rand.NewPCG(s.source.Seed, topLevelStream))
	}
	return rand.New(rand.NewPCG(s.source.Seed, entryPointStream))
}

func draw(c *call, next func(*rand.Rand) float64) *graph.Expr {
	if c.tracing > 0 {
		return c.fail("this function is traced once, so all its calls would share one draw: draw outside it, and pass the numbers in")
	}
	shape := c.integers(0)
	if zeros := graph.Zeros(shape...); zeros.Err() != nil {
		return c.fail("%v is not the shape of an array", graph.Shape(shape))
	}
	count := graph.Shape(shape).Size()
	if !c.check(c.spendNumbers(float64(count))) {
		return graph.Scalar(0)
	}
	data := make([]float64, count)
	for i := range data {
		data[i] = next(c.random)
	}
	return ops.Reshape(graph.Const(data), shape...)
}
