package incentive_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
)

var allMistakes = flag.Bool("corpus", false, "diagnose every mistake, and not only a few")

// byHand is a small dense problem, whose gradient is written out below with the mistakes that people make.
type byHand struct {
	incentive.Problem
	moves []*mat.Dense // for each type, (states·actions, states)
	x     []float64
}

const handStates, handActions, handSymbols = 4, 2, 3

func softmaxRows(m *mat.Dense, temperature float64) (policy *mat.Dense, values []float64) {
	policy = new(mat.Dense)
	policy.Scale(1/temperature, m)
	for s := range policy.RawMatrix().Rows {
		row := policy.RawRowView(s)
		total := floats.LogSumExp(row)
		for a := range row {
			row[a] = math.Exp(row[a] - total)
		}
		values = append(values, temperature*total)
	}
	return policy, values
}

func newByHand(horizon int) *byHand {
	rng := rand.New(rand.NewPCG(3, 4))
	normal := func(rows, cols int) *mat.Dense {
		m := mat.NewDense(rows, cols, nil)
		m.Apply(func(_, _ int, _ float64) float64 { return rng.NormFloat64() }, m)
		return m
	}
	stochastic := func(rows, cols int) *mat.Dense {
		m, _ := softmaxRows(normal(rows, cols), 0.5)
		return m
	}
	h := &byHand{Problem: incentive.Problem{Temperature: 0.5, PolicyTemperature: 0.8, Horizon: horizon, Observations: 4, Cost: incentive.Cost{L1: 0.01}}}
	emissions, initial := stochastic(handStates, handSymbols), stochastic(1, handStates).RawRowView(0)
	for i := range 2 {
		f := mdp.Follower{Prior: 0.5, Discount: 0.8, Initial: initial, Emissions: emissions, Rewards: normal(handStates, handActions)}
		h.moves = append(h.moves, stochastic(handStates*handActions, handStates))
		for k, p := range h.moves[i].RawMatrix().Data {
			f.Transitions = append(f.Transitions, mdp.Transition{State: k / handStates / handActions, Action: k / handStates % handActions, Next: k % handStates, Probability: p})
		}
		h.Followers = append(h.Followers, f)
	}
	for k := range handStates * handActions {
		h.Payments, h.x = append(h.Payments, incentive.Payment{State: k / handActions, Action: k % handActions, Max: 9}), append(h.x, 0.1+rng.Float64())
	}
	return h
}

func timesVector(m mat.Matrix, v []float64) []float64 {
	var product mat.VecDense
	product.MulVec(m, mat.NewVecDense(len(v), v))
	return product.RawVector().Data
}

// A plan holds one type's policies at τ′ and at τ, and its chain, for each step.
type plan struct{ policies, soft, chains []*mat.Dense }

// handSweeps stands for an infinite horizon.
const handSweeps = 120

func (h *byHand) plan(i, steps int) (p plan) {
	values := make([]float64, handStates)
	for range steps {
		ahead := floats.AddScaledTo(make([]float64, len(h.x)), h.x, h.Followers[i].Discount, timesVector(h.moves[i], values))
		q, chain := mat.NewDense(handStates, handActions, ahead), mat.NewDense(handStates, handStates, nil)
		q.Add(q, h.Followers[i].Rewards)
		policy, _ := softmaxRows(q, h.PolicyTemperature)
		for k, chance := range policy.RawMatrix().Data {
			floats.AddScaled(chain.RawRowView(k/handActions), chance, h.moves[i].RawRowView(k))
		}
		var soft *mat.Dense
		soft, values = softmaxRows(q, h.Temperature)
		p = plan{slices.Insert(p.policies, 0, policy), slices.Insert(p.soft, 0, soft), slices.Insert(p.chains, 0, chain)}
	}
	return p
}

// gradient sums over all sequences or, given a generator, estimates the sum from h.Samples draws.
func (h *byHand) gradient(mistake string, rng *rand.Rand) []float64 {
	steps, length := h.Horizon, h.Observations
	if h.Horizon == 0 {
		steps = handSweeps
	}
	switch mistake {
	case "longer horizon":
		steps++
	case "one more observation":
		length++
	}
	stepOf := func(t int) int { return min(t, h.Horizon*t) } // always 0 with no horizon
	plans := []plan{h.plan(0, steps), h.plan(1, steps)}
	dChains := [2][]*mat.Dense{}
	for k := range 2 * steps {
		dChains[k%2] = append(dChains[k%2], mat.NewDense(handStates, handStates, nil))
	}
	for code := range int(math.Pow(handSymbols, float64(length))) {
		emit := func(t int, v []float64) []float64 {
			return floats.MulTo(slices.Clone(v), v, mat.Col(nil, code/int(math.Pow(handSymbols, float64(t)))%handSymbols, h.Followers[0].Emissions))
		}
		var forward [2][][]float64
		var joint [2]float64
		for i, p := range plans {
			forward[i] = [][]float64{emit(0, h.Followers[i].Initial)}
			for t := 1; t < length; t++ {
				forward[i] = append(forward[i], emit(t, timesVector(p.chains[stepOf(t-1)].T(), forward[i][t-1])))
			}
			joint[i] = floats.Sum(forward[i][length-1]) / 2
		}
		evidence, share := joint[0]+joint[1], 1.0
		if rng != nil { // each sequence is drawn a nearly normal number of times
			share = max(0, 1+rng.NormFloat64()/math.Sqrt(evidence*float64(h.Samples)))
		}
		for i, p := range plans {
			weight := -math.Log2(joint[i] / evidence)
			if mistake == "no score term" {
				weight += (joint[0]*math.Log2(joint[0]/evidence) + joint[1]*math.Log2(joint[1]/evidence)) / evidence
			}
			back := slices.Repeat([]float64{share * weight / 2}, handStates)
			for t := length - 1; t > 0; t-- {
				back = emit(t, back)
				skipped := mistake == "no first step" && t == 1 || mistake == "no last step" && t == length-1
				if d := dChains[i][stepOf(t-1)]; !skipped {
					d.RankOne(d, 1, mat.NewVecDense(handStates, forward[i][t-1]), mat.NewVecDense(handStates, back))
				}
				if chain := p.chains[stepOf(t-1)]; mistake == "untransposed chain" {
					back = timesVector(chain.T(), back)
				} else {
					back = timesVector(chain, back)
				}
			}
		}
	}
	total := slices.Repeat([]float64{h.Cost.L1}, len(h.x))
	for i, p := range plans {
		floats.Add(total, h.pullBack(i, p, dChains[i], mistake))
	}
	return total
}

// pullBack takes the cotangents of a type's chains to the payments, through eqs. 5 and 15.
func (h *byHand) pullBack(i int, p plan, dChains []*mat.Dense, mistake string) []float64 {
	total, dQ := make([]float64, len(h.x)), make([]float64, len(h.x))
	for t, dChain := range dChains {
		at := min(t, h.Horizon*t)
		policy, soft, previous := p.policies[at].RawMatrix().Data, p.soft[at].RawMatrix().Data, slices.Clone(dQ)
		if mistake == "policy in the adjoint" {
			soft = policy
		}
		dPolicy, baseline := make([]float64, len(dQ)), make([]float64, handStates)
		for k := range dQ {
			if dPolicy[k] = floats.Dot(dChain.RawRowView(k/handActions), h.moves[i].RawRowView(k)); mistake != "no baseline" {
				baseline[k/handActions] += policy[k] * dPolicy[k]
			}
		}
		arrivals, values := timesVector(h.moves[i].T(), previous), make([]float64, handStates)
		for k := range dQ {
			values[k/handActions] += soft[k] * previous[k]
		}
		for k := range dQ {
			carried := map[string]float64{"no Bellman solve": 0, "forward solve": floats.Dot(h.moves[i].RawRowView(k), values)}
			through, wrong := carried[mistake]
			if !wrong {
				through = soft[k] * arrivals[k/handActions]
			}
			dQ[k] = policy[k]*(dPolicy[k]-baseline[k/handActions])/h.PolicyTemperature + h.Followers[i].Discount*through
		}
		floats.Add(total, dQ)
	}
	return total
}

func TestMistakesGetTheirKindAndEquation(t *testing.T) {
	for k, c := range []struct {
		mistake          string
		horizon, samples int
		ownDraws         bool
		kind             gradcheck.Kind
		equation         string
	}{
		{mistake: "no Bellman solve", kind: gradcheck.NotImplicit, equation: "15"},
		{mistake: "forward solve", kind: gradcheck.Transposed, equation: "15"},
		{mistake: "policy in the adjoint", kind: gradcheck.LocalRule, equation: "15"},
		{mistake: "no score term", kind: gradcheck.HeldConstant, equation: "9"},
		{mistake: "no baseline", kind: gradcheck.HeldConstant, equation: "5"},
		{mistake: "one more observation", kind: gradcheck.Horizon, equation: "11"},
		{mistake: "no first step", kind: gradcheck.Horizon, equation: "12"},
		{mistake: "no last step", kind: gradcheck.Horizon, equation: "12"},
		{mistake: "untransposed chain", kind: gradcheck.Transposed, equation: "12"},
		{mistake: "no Bellman solve", horizon: 5, kind: gradcheck.HeldConstant, equation: "15"},
		{mistake: "policy in the adjoint", horizon: 5, kind: gradcheck.LocalRule, equation: "15"},
		{mistake: "longer horizon", horizon: 5, kind: gradcheck.Horizon, equation: "4"},
		{mistake: "no baseline", horizon: 5, kind: gradcheck.HeldConstant, equation: "5"},
		{mistake: "no first step", horizon: 5, kind: gradcheck.Horizon, equation: "12"},
		{mistake: "no score term", samples: 10, kind: gradcheck.HeldConstant, equation: "9"}, // within sampling error
		{mistake: "no baseline", samples: 20_000, ownDraws: true, kind: gradcheck.HeldConstant, equation: "5"},
	} {
		if (c.samples > 0 || k%4 > 0) && !*allMistakes {
			continue
		}
		h := newByHand(c.horizon)
		h.Samples = c.samples
		var rng *rand.Rand
		if c.ownDraws {
			rng = rand.New(rand.NewPCG(5, 6))
		}
		table, err := h.CheckAll(t.Context(), h.x, &gradcheck.Request{Claimed: h.gradient(c.mistake, rng)})
		if err != nil {
			t.Fatal(err)
		}
		if r := table.Stages[0].Report; r.Explanation == nil || r.Diagnosis.Kind != c.kind || r.Explanation.Candidates[0][0].Equation != c.equation {
			t.Errorf("%+v: got %s: %v", c, r.Diagnosis.Kind, r)
		}
	}
}

func TestAMistakeOnTheSeedsOwnDrawsFails(t *testing.T) {
	if !*allMistakes {
		t.Skip("it is slow: add -corpus")
	}
	h := newByHand(0)
	h.Samples, h.Cost.L2 = 50, 1e-3
	f, err := h.Func(incentive.Analytic, 0)
	claimed := make([]float64, len(h.x))
	if err == nil {
		_, err = f(claimed, h.x)
	}
	if err != nil {
		t.Fatal(err)
	}
	for k, v := range h.x { // the derivative of x² is taken to be 1, which sampling error would hide
		claimed[k] += h.Cost.L2 * (1 - 2*v)
	}
	table, err := h.CheckAll(t.Context(), h.x, &gradcheck.Request{Claimed: claimed})
	if err != nil {
		t.Fatal(err)
	}
	if r := table.Stages[0].Report; r.Verdict != gradcheck.Fail || r.Diagnosis.Kind != gradcheck.LocalRule {
		t.Error(r)
	}
}
