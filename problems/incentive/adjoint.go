package incentive

import (
	"errors"
	"math"

	"github.com/gradus-go/gradus/internal/hmm"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/ops"
)

// adjoint is the gradient written by hand, on the same kernels as the fused ops and with no graph.
// It uses ∇H = −Σ P(i)·∇P(y|i)·log₂ P(i|y), in which the other terms of eq. 9 have cancelled.
type adjoint struct {
	*model
	followers []*adjointFollower
	errs      []error

	chains, chainGrads []float64 // [type][step][move]
	scores             []float64 // [type][sequence]: P(y|i), or its log with samples; then its cotangent
	entropies          []float64 // one for each tile of sequences
	tiles              [][]float64

	exact     *hmm.Exact
	batch     *hmm.Batch
	sampler   *sampler
	sequences []float64
}

// adjointFollower adds to a follower what its backward pass needs.
type adjointFollower struct {
	*follower
	unmixing kernel.CSR
	grad     []float64 // the cotangent of q; that of the rewards takes their place
}

const tileSequences = 1024

func (m *model) byAdjoint() (keyed, error) {
	pairs, chains := m.states*m.actions, m.types*m.chainSteps()*len(m.moves)
	a := &adjoint{model: m, errs: make([]error, m.types), chains: make([]float64, chains), chainGrads: make([]float64, chains)}
	for i := range m.types {
		f := &adjointFollower{follower: m.newFollower(i), grad: make([]float64, m.planSteps()*pairs)}
		f.unmixing, _ = f.mixing.Transpose()
		a.followers = append(a.followers, f)
	}
	count, err := a.prepare()
	a.scores, a.entropies = make([]float64, m.types*count), make([]float64, (count+tileSequences-1)/tileSequences)
	return a.run, err
}

// prepare sets up the operator product, and returns the number of sequences.
func (a *adjoint) prepare() (count int, err error) {
	if a.Samples > 0 {
		a.sampler, a.sequences = a.newSampler(), make([]float64, a.Samples*a.Observations)
		a.batch, err = hmm.NewBatch(a.structure(), a.Samples, a.Observations)
		return a.Samples, err
	}
	language, err := a.language()
	if err != nil {
		return 0, explainExact(err)
	}
	a.exact, err = language.NewExact()
	return language.Len(), err
}

// compressed returns sorted entries as a matrix.
func compressed(rows, cols int, entries []ops.Entry) kernel.CSR {
	m := kernel.CSR{Rows: rows, Cols: cols, Start: make([]int32, 1, rows+1)}
	for row, k := 0, 0; row < rows; row++ {
		for ; k < len(entries) && entries[k].Row == row; k++ {
			m.Index, m.Values = append(m.Index, int32(entries[k].Col)), append(m.Values, entries[k].Value)
		}
		m.Start = append(m.Start, int32(k))
	}
	return m
}

func (a *adjoint) run(grad, x, key []float64) (float64, error) {
	kernel.Parallel(a.types, func(_, i int) { a.errs[i] = a.forward(i, x) })
	if err := errors.Join(a.errs...); err != nil {
		return 0, err
	}
	params := hmm.Params{Transitions: a.chains}
	if a.exact != nil {
		a.exact.Forward(a.scores, params)
	} else {
		a.sampler.draw(a.sequences, a.chains, key)
		if err := a.batch.Forward(a.scores, params, a.sequences); err != nil {
			return 0, err
		}
	}
	for len(a.tiles) < kernel.Workers() {
		a.tiles = append(a.tiles, make([]float64, 2*tileSequences))
	}
	kernel.Parallel(len(a.entropies), a.entropy)
	value := kernel.Sum(a.entropies) + a.Cost.L1*kernel.Sum(x) + a.Cost.L2*kernel.Dot(x, x)
	if grad == nil {
		return value, finite(value)
	}

	if grads := (hmm.Params{Transitions: a.chainGrads}); a.exact != nil {
		a.exact.Backward(grads, params, a.scores)
	} else {
		a.batch.Backward(grads, params, a.sequences, a.scores)
	}
	kernel.Parallel(a.types, func(_, i int) { a.errs[i] = a.backward(i) })
	for k, places := range a.paid {
		grad[k] = a.Cost.L1 + 2*a.Cost.L2*x[k]
		for _, f := range a.followers {
			for _, place := range places {
				grad[k] += f.rewards[place]
			}
		}
	}
	return value, errors.Join(errors.Join(a.errs...), finite(value+kernel.MaxAbs(grad)))
}

func finite(v float64) error {
	if math.IsNaN(v - v) {
		return errors.New("the result is not finite; the route autodiff will say where that arose")
	}
	return nil
}

// chain returns the part of the chains, or of their cotangent, for one type and step.
func (a *adjoint) chain(all []float64, i, step int) []float64 {
	return all[(i*a.chainSteps()+step)*len(a.moves):][:len(a.moves)]
}

// forward finds one type's Q, policies and chains.
func (a *adjoint) forward(i int, x []float64) (err error) {
	f := a.followers[i]
	if f.pay(x); a.Horizon > 0 {
		f.induction.Solve(f.q, f.rewards)
	} else {
		err = f.solver.Solve(f.q, f.rewards, f.Temperature)
	}
	f.act(a.chains[i*a.chainSteps()*len(a.moves):])
	return err
}

// backward pulls one type's cotangent from its chains back to its rewards. That of the steps past
// the observations stays zero.
func (a *adjoint) backward(i int) error {
	f, pairs := a.followers[i], a.states*a.actions
	for step := range a.chainSteps() {
		f.unmixing.MulVec(f.grad[step*pairs:][:pairs], a.chain(a.chainGrads, i, step))
	}
	for first := 0; first < len(f.policy); first += a.actions {
		grad, policy, mean := f.grad[first:][:a.actions], f.policy[first:][:a.actions], 0.0
		for k, p := range policy {
			mean += p * grad[k]
		}
		for k, p := range policy {
			grad[k] = p * (grad[k] - mean) / f.PolicyTemperature
		}
	}
	if a.Horizon > 0 {
		f.induction.Adjoint(f.rewards, f.q, f.grad)
		return nil
	}
	if f.PolicyTemperature != f.Temperature {
		softmaxRows(f.policy, f.q, a.actions, f.Temperature)
	}
	return f.solver.Adjoint(f.rewards, f.policy, f.grad)
}

// entropy sums the entropy of one tile of sequences, and overwrites their scores with cotangents.
func (a *adjoint) entropy(worker, tile int) {
	count, first := len(a.scores)/a.types, tile*tileSequences
	n := min(tileSequences, count-first)
	total, surprise := a.tiles[worker][:n], a.tiles[worker][tileSequences:][:n]
	scores := func(i int) []float64 { return a.scores[i*count+first:][:n] }
	apply := func(code kernel.Code, dst, x []float64, y ...float64) { kernel.Map(code, dst, x, y, nil) }

	if a.batch != nil { // leave logs, relative to the likeliest type
		apply(kernel.Copy, total, []float64{math.Inf(-1)})
		for i, prior := range a.priors {
			apply(kernel.Add, scores(i), scores(i), math.Log(prior))
			apply(kernel.Max, total, total, scores(i)...)
		}
		for i := range a.priors {
			apply(kernel.Sub, scores(i), scores(i), total...)
			apply(kernel.Exp, scores(i), scores(i))
		}
	}
	clear(total)
	for i, prior := range a.priors {
		if a.batch == nil {
			apply(kernel.Mul, scores(i), scores(i), prior)
		}
		apply(kernel.Add, total, total, scores(i)...)
	}
	a.entropies[tile] = 0
	for i, prior := range a.priors {
		joint := scores(i)
		apply(kernel.Div, surprise, joint, total...)
		if a.batch != nil {
			apply(kernel.Div, joint, surprise, float64(count))
		}
		kernel.Map(kernel.Where, surprise, joint, surprise, []float64{1})
		apply(kernel.Log, surprise, surprise)
		a.entropies[tile] -= kernel.Dot(joint, surprise) / math.Ln2
		if a.batch != nil {
			apply(kernel.Mul, surprise, surprise, joint...)
			prior = 1
		}
		apply(kernel.Mul, joint, surprise, -prior/math.Ln2)
	}
}
