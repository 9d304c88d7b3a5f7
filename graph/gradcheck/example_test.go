package gradcheck_test

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// The entropy is in bits, but its gradient was derived in nats.
func Example() {
	entropy := func(_, p []float64) (h float64, _ error) {
		for _, v := range p {
			h -= v * math.Log2(v)
		}
		return h, nil
	}
	gradient := func(grad, p []float64) {
		for i, v := range p {
			grad[i] = -math.Log(v) - 1
		}
	}
	report := gradcheck.Check(entropy, gradient, []float64{0.2, 0.3, 0.5}, nil)
	fmt.Println(report.Verdict)
	fmt.Println(report.Summary())
	// Output:
	// fail
	// the claim is ln 2 = 0.693147 times the right value: the function is in bits and the claim in nats
}

// A large constant swamps a fixed step of 1e-6. Here the step grows until the slope shows.
func ExampleFinite() {
	f := func(_, x []float64) (float64, error) { return 1e9 + x[0]*x[0], nil }
	grad, errs := make([]float64, 1), make([]float64, 1)
	if _, err := gradcheck.Finite(grad, errs, f, []float64{1}, nil); err != nil {
		fmt.Println(err)
	}
	fmt.Printf("%.6f %t\n", grad[0], errs[0] < 1e-7)
	// Output: 2.000000 true
}

func ExampleCheckJacobian() {
	f := func(y, x []float64) error {
		y[0], y[1] = x[0]*x[1], x[0]+3*x[1]
		return nil
	}
	jacobian := mat.NewDense(2, 2, []float64{5, 2, 1, 3})
	x := []float64{2, 5}
	fmt.Println(gradcheck.CheckJacobian(f, jacobian, x, nil).Verdict)
	fmt.Println(gradcheck.CheckJacobian(f, jacobian.T(), x, nil).Diagnosis.Kind)
	// Output:
	// pass
	// transposed
}

func ExampleCompare() {
	report := gradcheck.Compare([]gradcheck.Route{
		{Name: "autodiff", Values: []float64{0.9, 1.8}},
		{Name: "primitive", Values: []float64{0.9, 1.8}},
		{Name: "analytic", Values: []float64{1, 2}},
	}, &gradcheck.Settings{Constants: map[string]float64{"γ": 0.9}})
	fmt.Println(report.Summary())
	// Output:
	// analytic is the odd one out: the claim is 1/γ = 1.11111 times the right value: a factor γ is missing, or a division is applied twice
}

// For z ~ N(μ, 1), the derivative of E[z²] is 2μ. The score-function estimator is z²·(z − μ).
func ExampleCheckBias() {
	const mu = 1.5
	estimate := func(grad []float64, seed uint64) error {
		z := mu + rand.New(rand.NewPCG(seed, 0)).NormFloat64()
		grad[0] = z * z * (z - mu)
		return nil
	}
	fmt.Println(gradcheck.CheckBias(estimate, []float64{2 * mu}, nil).Verdict)
	// Output: pass
}
