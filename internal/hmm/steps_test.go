package hmm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// withSteps gives a problem transitions of its own for each step.
func (p problem) withSteps(rng *rand.Rand, steps int) problem {
	p.Steps, p.Fixed.Transitions = steps, nil
	p.params.Transitions = randomValues(rng, p.Types*steps*p.entries(), oneOf(rng, 0, 0.2))
	return p
}

func TestEnginesFollowTheSteps(t *testing.T) {
	for _, e := range engines {
		for seed := range seeds(25) {
			t.Run(fmt.Sprint(e.name, seed), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, 5))
				count, length := oneOf(rng, 1, 4, 12), oneOf(rng, 3, 6, 21)
				p := randomProblem(rng, e.sensed).withSteps(rng, length-1+rng.IntN(3))
				b := must(newBatch(p.Structure, count, length, e.build))
				p.checkBatch(t, rng, b, randomSequences(rng, count, length, p.Symbols))
				whole := make([]float64, count*length) // these share their endings
				for k := range whole {
					whole[k] = float64(rng.IntN(p.Symbols))
				}
				p.checkBatch(t, rng, b, whole)
			})
		}
	}
}

func TestExactFollowsTheSteps(t *testing.T) {
	for seed := range seeds(40) {
		rng := rand.New(rand.NewPCG(seed, 6))
		length := oneOf(rng, 3, 4, 6)
		p := randomProblem(rng, seed%2 == 0).withSteps(rng, length-1)
		p.checkExact(t, rng, must(Enumerate(p.Structure, nil, length)))
	}
}

// Two states never mix. The second fades at the later steps alone, far below the range of float64,
// and then only it can emit the last symbol. So the likelihood is the product of its own transitions.
func TestStateThatFadesInLaterSteps(t *testing.T) {
	const steps = 12
	s := Structure{Types: 1, States: 2, Symbols: 2, Steps: steps}
	s.Fixed.Emissions, s.Fixed.Initial = []float64{1, 0, 1, 1}, []float64{1, 1}
	var transitions []float64
	want := 0.0
	for step := range steps {
		stay := math.Pow(10, -8*float64(step))
		transitions, want = append(transitions, 1, 0, 0, stay), want+math.Log(stay)
	}
	sequence := make([]float64, steps+1)
	sequence[steps] = 1
	for _, e := range engines {
		b, grad := must(newBatch(s, 1, len(sequence), e.build)), make([]float64, len(transitions))
		if got := score(t, b, Params{Transitions: transitions}, sequence)[0]; !near(got, want, 1e-12) {
			t.Errorf("%s: the log-likelihood is %v, want %v", e.name, got, want)
		}
		b.Backward(Params{Transitions: grad}, Params{}, nil, []float64{1})
		for k := 3; k < len(grad); k += 4 {
			if !near(grad[k]*transitions[k], 1, 1e-12) {
				t.Errorf("%s: the slope at step %d is %v, want %v", e.name, k/4, grad[k], 1/transitions[k])
			}
		}
	}
	if _, err := NewBatch(s, 1, steps+2); err == nil {
		t.Error("a sequence may outlast the steps")
	}
}
