package gradcheck_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

func softmax(y, x []float64) error {
	z := floats.LogSumExp(x)
	for i, v := range x {
		y[i] = math.Exp(v - z)
	}
	return nil
}

// softmaxProduct multiplies v by softmax's Jacobian, which is also the Hessian of logsumexp.
func softmaxProduct(dst, x, v []float64) {
	_ = softmax(dst, x)
	mean := floats.Dot(dst, v)
	for i := range dst {
		dst[i] *= v[i] - mean
	}
}

func TestJacobian(t *testing.T) {
	f := func(y, x []float64) error {
		y[0], y[1], y[2] = x[0]*x[1], 1e-9*math.Sin(x[1]), 1e6*math.Exp(x[2])+x[0]
		return nil
	}
	x := []float64{1, 2, 3}
	jacobian := mat.NewDense(3, 3, []float64{2, 1, 0, 0, 1e-9 * math.Cos(2), 0, 1, 0, 1e6 * math.Exp(3)})
	for _, s := range []*gradcheck.Settings{nil, {Budget: 10}} {
		expect(t, gradcheck.CheckJacobian(f, jacobian, x, s), gradcheck.Pass)
		expect(t, gradcheck.CheckJacobian(f, jacobian.T(), x, s), gradcheck.Fail)
	}
	expect(t, gradcheck.CheckJacobian(f, jacobian.T(), x, nil), gradcheck.Fail, "transposed")
	jacobian.Set(1, 1, 1e-9)
	expect(t, gradcheck.CheckJacobian(f, jacobian, x, nil), gradcheck.Fail, "only entry [1,1]")
}

func TestProducts(t *testing.T) {
	checks := map[string]func(gradcheck.Product, []float64) *gradcheck.Report{
		"VJP": func(p gradcheck.Product, x []float64) *gradcheck.Report {
			return gradcheck.CheckVJP(softmax, len(x), p, x, nil)
		},
		"JVP": func(p gradcheck.Product, x []float64) *gradcheck.Report {
			return gradcheck.CheckJVP(softmax, len(x), p, x, nil)
		},
		"Hessian": func(p gradcheck.Product, x []float64) *gradcheck.Report {
			return gradcheck.CheckHessian(softMaximum(1).objective, p, x, nil)
		},
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			for _, n := range []int{4, 200} {
				x := uniform(rand.New(rand.NewPCG(1, 6)), n, -2, 2)
				expect(t, check(softmaxProduct, x), gradcheck.Pass)
				expect(t, check(func(dst, x, v []float64) {
					softmaxProduct(dst, x, v)
					dst[2] *= 1.0001
				}, x), gradcheck.Fail, "only")
				expect(t, check(func(dst, x, v []float64) {
					floats.Mul(v, v) // right for unit vectors alone
					softmaxProduct(dst, x, v)
				}, x), gradcheck.Fail)
			}
		})
	}
}
