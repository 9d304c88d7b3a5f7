package analytic_test

import (
	"fmt"
	"log"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/problems/incentive/analytic"
	"github.com/gradus-go/gradus/problems/mdp"
)

// fork returns two types that go where their action says and are seen there. Each prefers its own action.
func fork(discount, temperature float64) analytic.Problem {
	p := analytic.Problem{Temperature: temperature, PolicyTemperature: temperature, Payments: [][2]int{{0, 0}}}
	for _, rewards := range [][]float64{{1, 0, 1, 0}, {0, 1, 0, 1}} {
		f := mdp.Follower{
			Prior: 0.5, Discount: discount, Initial: []float64{1, 0},
			Rewards: mat.NewDense(2, 2, rewards), Emissions: mat.NewDense(2, 2, []float64{1, 0, 0, 1}),
		}
		for k := range 4 {
			f.Transitions = append(f.Transitions, mdp.Transition{State: k / 2, Action: k % 2, Next: k % 2, Probability: 1})
		}
		p.Followers = append(p.Followers, f)
	}
	return p
}

func Example() {
	model, err := analytic.New(fork(0.9, 1))
	if err != nil {
		log.Fatal(err)
	}
	point, err := model.At([]float64{0})
	if err != nil {
		log.Fatal(err)
	}
	entropy, err := point.ExactEntropy(2)
	if err != nil {
		log.Fatal(err)
	}
	// Each type takes its own action with probability p = e/(1 + e), so H is the entropy of that coin,
	// and the leader can expect to give the true type p² + (1 − p)².
	fmt.Printf("%.6f bits, %.6f\n", entropy.Value, entropy.PosteriorByType[1][1])
	// Output: 0.839942 bits, 0.606776
}

func at(t *testing.T, p analytic.Problem, x float64) *analytic.Point {
	t.Helper()
	model, err := analytic.New(p)
	if err != nil {
		t.Fatal(err)
	}
	point, err := model.At([]float64{x})
	if err != nil {
		t.Fatal(err)
	}
	return point
}

func TestValuesInClosedForm(t *testing.T) {
	for _, discount := range []float64{0, 0.9, 0.999} {
		for _, temperature := range []float64{0.001, 1} {
			want := (1 + temperature*math.Log1p(math.Exp(-1/temperature))) / (1 - discount)
			if got := at(t, fork(discount, temperature), 0).Values(); !floats.EqualApprox(got, []float64{want, want, want, want}, 1e-12) {
				t.Errorf("γ = %v, τ = %v: V = %v, want %v", discount, temperature, got, want)
			}
		}
	}
}

func TestBadInputIsAnError(t *testing.T) {
	point, outside := at(t, fork(0.9, 1), 0), fork(0.9, 1)
	outside.Payments[0][1] = 2
	errorOf := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"no followers":     errorOf(analytic.New(analytic.Problem{})),
		"no temperature":   errorOf(analytic.New(fork(0.9, 0))),
		"no such action":   errorOf(analytic.New(outside)),
		"no length":        errorOf(point.ExactEntropy(0)),
		"no sequences":     errorOf(point.SampledEntropy(nil)),
		"ragged sequences": errorOf(point.SampledEntropy([][]int{{0, 1}, {}})),
		"no such symbol":   errorOf(point.SampledEntropy([][]int{{0, 2}})),
	} {
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	if _, _, err := point.Along([][]int{{1, 0}}); err == nil {
		t.Error("an impossible sequence has a posterior")
	}
}
