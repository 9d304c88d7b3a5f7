package incentive_test

import (
	"cmp"
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
)

// An enumeration works a tiny problem with a horizon out from the definitions, by walking every path.
// It computes in complex numbers, so that a step of ih in a payment gives the derivative with no cancellation.
type enumeration struct {
	*incentive.Problem
	x []complex128
}

func real128(v float64) complex128 { return complex(v, 0) }

func (e enumeration) paid(state, action int) (sum complex128) {
	for k, payment := range e.Payments {
		own := payment.State == state && payment.Action == action
		if own || payment.Shared != nil && slices.Contains(payment.Shared.With, incentive.Pair{State: state, Action: action}) {
			sum += e.x[k]
		}
	}
	return sum
}

// odds returns exp(Q/temperature) for each action at a step, and their sum.
func (e enumeration) odds(f mdp.Follower, step, state int, temperature float64) (odds []complex128, sum complex128) {
	own := cmp.Or(f.Temperature, e.Temperature)
	for action, reward := range f.Rewards.RawRowView(state) {
		q := real128(reward) + e.paid(state, action)
		for _, t := range f.Transitions {
			if t.State == state && t.Action == action && t.Probability > 0 && step+1 < e.Horizon {
				_, ahead := e.odds(f, step+1, t.Next, own)
				q += real128(f.Discount*t.Probability*own) * cmplx.Log(ahead)
			}
		}
		odds = append(odds, cmplx.Exp(q/real128(temperature)))
		sum += odds[action]
	}
	return odds, sum
}

// walk visits every path of states with its probability, and the discounted payments collected on it.
func (e enumeration) walk(f mdp.Follower, path []int, chance, collected complex128, visit func([]int, complex128, complex128)) {
	step := len(path) - 1
	if step == e.Horizon {
		visit(path, chance, collected)
		return
	}
	odds, sum := e.odds(f, step, path[step], cmp.Or(f.PolicyTemperature, e.PolicyTemperature, f.Temperature, e.Temperature))
	for _, t := range f.Transitions {
		if t.State == path[step] && t.Probability > 0 {
			earned := real128(math.Pow(f.Discount, float64(step))) * e.paid(t.State, t.Action)
			e.walk(f, append(path, t.Next), chance*odds[t.Action]/sum*real128(t.Probability), collected+earned, visit)
		}
	}
}

// joint returns P(type, y) for each sequence y, and the expected payment.
func (e enumeration) joint() (joint map[string][]complex128, expected complex128) {
	joint = map[string][]complex128{}
	for i, f := range e.Followers {
		var emit func(path, y []int, chance complex128)
		emit = func(path, y []int, chance complex128) {
			if len(y) < e.Observations {
				for symbol, p := range f.Emissions.RawRowView(path[len(y)]) {
					if p > 0 {
						emit(path, append(y, symbol), chance*real128(p))
					}
				}
				return
			}
			key := fmt.Sprint(y)
			if joint[key] == nil {
				joint[key] = make([]complex128, len(e.Followers))
			}
			joint[key][i] += chance
		}
		for start, p := range f.Initial {
			e.walk(f, []int{start}, real128(f.Prior*p), 0, func(path []int, chance, collected complex128) {
				emit(path, nil, chance)
				expected += chance * collected
			})
		}
	}
	return joint, expected
}

func (e enumeration) total() complex128 {
	joint, expected := e.joint()
	total := real128(e.Cost.Expected) * expected
	for _, column := range joint {
		var mixture complex128
		for _, p := range column {
			mixture += p
		}
		for _, p := range column {
			if p != 0 {
				total -= p * cmplx.Log(p/mixture) / math.Ln2
			}
		}
	}
	for _, x := range e.x {
		total += real128(e.Cost.L1)*x + real128(e.Cost.L2)*x*x
	}
	return total
}

func enumerateAtStart(p *incentive.Problem) enumeration {
	e := enumeration{Problem: p}
	for _, x := range p.Start() {
		e.x = append(e.x, real128(x))
	}
	return e
}

// gradientByEnumeration returns the gradient at the start, followed by the value.
func gradientByEnumeration(p *incentive.Problem) (result []float64) {
	const h = 1e-30
	for k := range p.Payments {
		e := enumerateAtStart(p)
		e.x[k] += complex(0, h)
		result = append(result, imag(e.total())/h)
	}
	return append(result, real(enumerateAtStart(p).total()))
}
