package incentive_test

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/scenario"
)

// Padded to one length, these sequences would take 224 GiB.
func TestInferManyShortSequencesAndOneLong(t *testing.T) {
	s, err := scenario.Load("three-types")
	if err != nil {
		t.Fatal(err)
	}
	const count, long = 100_000, 50_000
	rng, sequences := rand.New(rand.NewPCG(1, 2)), make([][]int, count)
	for k := range sequences {
		if sequences[k] = make([]int, rng.IntN(12)); k == long {
			sequences[k] = make([]int, count)
		}
		for i := range sequences[k] {
			sequences[k][i] = rng.IntN(2)
		}
	}
	x := []float64{0.3, 0.2, 0.2, 0.1}
	together, err := s.Incentive.Infer(x, sequences)
	if err != nil {
		t.Fatal(err)
	}
	for k := 0; k < count; k += long / 10 {
		alone, err := s.Incentive.Infer(x, sequences[k:k+1])
		if err != nil || !floats.EqualApprox(together[k], alone[0], 1e-12) {
			t.Errorf("sequence %d: got %v, but alone %v, %v", k, together[k], alone, err)
		}
	}
}

// The posterior after a gap is a mixture of those after each symbol that could fill it.
func TestInferSumsOverAMissingObservation(t *testing.T) {
	s, err := scenario.Load("three-types")
	if err != nil {
		t.Fatal(err)
	}
	if _, _, symbols := s.Incentive.Followers[0].Dims(); symbols != 2 {
		t.Fatalf("there are %d symbols", symbols)
	}
	p, err := s.Incentive.Infer([]float64{0.3, 0.2, 0.2, 0.1}, [][]int{{0, 1, -1, 1}, {0, 1, 0, 1}, {0, 1, 1, 1}})
	if err != nil {
		t.Fatal(err)
	}
	share := (p[0][0] - p[2][0]) / (p[1][0] - p[2][0])
	mixture := floats.AddScaledTo(make([]float64, 3), floats.ScaleTo(make([]float64, 3), share, p[1]), 1-share, p[2])
	if !(share > 0 && share < 1) || !floats.EqualApprox(p[0], mixture, 1e-12) {
		t.Errorf("%v is no mixture of %v and %v", p[0], p[1], p[2])
	}
}
