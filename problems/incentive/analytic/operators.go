package analytic

import "math"

// negligible is the share of a belief below which a state counts as ruled out. It keeps the
// reciprocals in eq. 12 finite.
const negligible = 1e-280

// A product is one type's product of observable operators A_o = T·diag(E(o|·)) along a sequence.
// Each factor is divided by the probability of its symbol, so that no length underflows.
type product struct {
	*response
	steps    []step    // one more than there are symbols
	gradient []float64 // Σ weight(y)·∇log P(y|i), in T
}

// A step is the product cut open before the symbol at time t.
type step struct {
	prefix   []float64 // A_{o_{t−1}} … A_{o_0} μ, scaled to sum to 1
	logScale float64   // log P(o_0 … o_{t−1} | i); −Inf leaves the rest unset
	suffix   []float64 // Σ weight(y)·1ᵀ A_{o_last} … A_{o_t}, over the y with this prefix, scaled likewise
	chance   float64   // of the symbol now taken, given the prefix
}

func (r *response) newProduct(length int) *product {
	chains := max(1, min(r.horizon, length-1)) // that a sequence depends on
	p := &product{response: r, steps: make([]step, length+1), gradient: make([]float64, chains*len(r.target))}
	for t := range p.steps {
		p.steps[t].prefix, p.steps[t].suffix = make([]float64, r.states), make([]float64, r.states)
	}
	copy(p.steps[0].prefix, r.Initial) // μᵢ(s): the paper's μ₀(s,i) would count the prior twice
	return p
}

// observe applies one factor of eq. 11, P(y|i) = 1ᵀ A_{o_last} … A_{o_0} μᵢ, and reports whether
// the type can still have made the sequence.
func (p *product) observe(t, symbol int) bool {
	now, next := &p.steps[t], &p.steps[t+1]
	now.chance, next.logScale = 0, math.Inf(-1)
	if math.IsInf(now.logScale, -1) {
		return false
	}
	last := t+2 == len(p.steps)
	if !last {
		clear(next.prefix)
		clear(next.suffix)
	}
	for _, e := range p.emitters[symbol] {
		if seen := e.probability * now.prefix[e.state]; seen > negligible {
			now.chance += seen
		}
	}
	if now.chance == 0 {
		return false
	}
	next.logScale = now.logScale + math.Log(now.chance)
	if last { // 1ᵀT = 1ᵀ
		return true
	}
	chainNow := p.atStep(p.chain, t)
	for _, e := range p.emitters[symbol] {
		if seen := e.probability * now.prefix[e.state]; seen > negligible {
			first, end := p.first[e.state], p.first[e.state+1]
			share, chain := seen/now.chance, chainNow[first:end]
			for k, to := range p.target[first:end] {
				next.prefix[to] += chain[k] * share
			}
		}
	}
	return true
}

// logLikelihood returns log P(y|i) once all of y is observed.
func (p *product) logLikelihood() float64 { return p.steps[len(p.steps)-1].logScale }

// weigh starts the suffix of a whole sequence at weight·1ᵀ, and takes it past the last symbol.
// That factor has no term in eq. 12, since 1ᵀ∇T = 0.
func (p *product) weigh(symbol int, weight float64) {
	if now := &p.steps[len(p.steps)-2]; now.chance > 0 {
		scaled := weight / now.chance
		for _, e := range p.emitters[symbol] {
			if e.probability*now.prefix[e.state] > negligible {
				now.suffix[e.state] += scaled * e.probability
			}
		}
	}
}

// productRule adds the term at time t of eq. 12, ∇P(y|i) = Σₜ 1ᵀ A_{o_last} … ∇A_{o_t} … A_{o_0} μᵢ,
// and takes the suffix past A_{o_t}. Sequences with one prefix share the term: their suffixes add up.
func (p *product) productRule(t, symbol int) {
	now, next := &p.steps[t], &p.steps[t+1]
	if now.chance == 0 {
		return
	}
	chainNow, gradientNow := p.atStep(p.chain, t), p.atStep(p.gradient, t)
	for _, e := range p.emitters[symbol] {
		if seen := e.probability * now.prefix[e.state]; seen > negligible {
			first, end := p.first[e.state], p.first[e.state+1]
			share, chain, gradient, ahead := seen/now.chance, chainNow[first:end], gradientNow[first:end], 0.0
			for k, to := range p.target[first:end] {
				gradient[k] += next.suffix[to] * share
				ahead += next.suffix[to] * chain[k]
			}
			now.suffix[e.state] += ahead * e.probability / now.chance
		}
	}
}

// A summand takes log P(y|i) for each type, and gives the weight that ∇log P(y|i) has in a gradient.
type summand func(weights, logLikelihoods []float64)

// A walk sums over sequences depth first, with one product for each type.
type walk struct {
	products                []*product
	length                  int
	alphabet                []int
	summand                 summand
	weights, logLikelihoods []float64
}

func (p *Point) newWalk(length int, f summand) *walk {
	types := len(p.responses)
	w := &walk{length: length, summand: f, weights: make([]float64, types), logLikelihoods: make([]float64, types)}
	for _, r := range p.responses {
		w.products = append(w.products, r.newProduct(length))
	}
	for symbol := range p.model.symbols {
		w.alphabet = append(w.alphabet, symbol)
	}
	return w
}

// visit goes on from time t, along y or, if y is nil, along every sequence that some type can make.
func (w *walk) visit(t int, y []int) {
	symbols := w.alphabet
	if y != nil {
		symbols = y[t : t+1]
	}
	for _, symbol := range symbols {
		possible := false
		for _, p := range w.products {
			possible = p.observe(t, symbol) || possible
		}
		switch {
		case !possible:
		case t+1 == w.length:
			w.finish(symbol)
		default:
			w.visit(t+1, y)
			for _, p := range w.products {
				p.productRule(t, symbol)
			}
		}
	}
}

func (w *walk) finish(symbol int) {
	for i, p := range w.products {
		w.logLikelihoods[i] = p.logLikelihood()
	}
	w.summand(w.weights, w.logLikelihoods)
	for i, p := range w.products {
		p.weigh(symbol, w.weights[i])
	}
}
