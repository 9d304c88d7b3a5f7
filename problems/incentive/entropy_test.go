package incentive

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// The stated derivative must agree with autodiff of the plain formula, and so must its own derivatives.
func TestConditionalEntropyToThirdOrder(t *testing.T) {
	const types, sequences = 3, 5
	rng := rand.New(rand.NewPCG(1, 2))
	random := func() []float64 {
		v := make([]float64, types*sequences)
		for i := range v {
			v[i] = rng.NormFloat64()
		}
		return v
	}
	for name, c := range map[string]struct{ prior, scales []float64 }{
		"dense":        {[]float64{0.5, 0.3, 0.2}, []float64{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
		"mixed scales": {[]float64{0.5, 0.3, 0.2}, []float64{1, 1e-30, 1e-3, 1, 9, 1e-4, 1e-30, 1, 1, 1, 1, 1e-31, 1, 1e-3, 1}},
		"exact zeros":  {[]float64{0.5, 0.3, 0.2}, []float64{0, 0, 1, 1, 1, 0, 1, 1, 1, 1, 0, 1, 1, 0, 1}},
		"zero prior":   {[]float64{0.6, 0, 0.4}, []float64{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
	} {
		x, at := graph.Var("x", types, sequences), random()
		likelihoods := ops.Mul(ops.Exp(x), graph.Const(c.scales, types, sequences))
		prior := graph.Const(c.prior, types, 1)
		// The sine makes the entropy's cotangent depend on x too.
		stated := ops.Sin(conditionalEntropy(likelihoods, prior))
		plain := ops.Sin(Entropy.Loss(Outcome{Joint: ops.Mul(likelihoods, prior)}))
		for order := range 4 {
			results, err := evaluate([]*graph.Expr{x}, []*graph.Expr{stated, plain}, at)
			if err != nil {
				t.Fatalf("%s, order %d: %v", name, order, err)
			}
			for i, want := range results[1] {
				if got := results[0][i]; !(math.Abs(got-want) <= 1e-10*math.Abs(want)) {
					t.Errorf("%s, order %d, entry %d: got %v, want %v", name, order, i, got, want)
				}
			}
			direction := graph.Const(random()[:stated.Size()], stated.Shape()...)
			stated = graph.Grad(ops.Sum(ops.Mul(stated, direction)), x)[0]
			plain = graph.Grad(ops.Sum(ops.Mul(plain, direction)), x)[0]
		}
	}
}
