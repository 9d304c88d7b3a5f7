package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/hmm"
)

// HMM is a hidden Markov model, or several types of one size. With the observable operators
// A(o) = Tᵀ·diag(E[:,o]), a sequence has the likelihood 1ᵀ·A(oₙ)…A(o₁)·μ: the start state emits first.
//
// Each field may have a leading axis of types; one that has none is shared. Nothing need be
// normalised. Zeros in fields that are constants are skipped, which makes large sparse models fast.
type HMM struct {
	Transitions *graph.Expr // T, (from, to); with a Pattern, one value for each of its entries
	Emissions   *graph.Expr // E, (state, symbol)
	Initial     *graph.Expr // μ, (state)

	// Pattern, if set, lists the only transitions that exist. Its values are not read.
	Pattern *Sparse

	// Possible, if set, is a constant that broadcasts to Transitions, and is zero where a type can
	// never make a transition. It only narrows which sequences count as possible.
	Possible *graph.Expr

	// FlatAtZero promises that a probability which is zero has a derivative of zero, as one from
	// Softmax has. OperatorProduct then skips its slow search for slopes at impossible sequences.
	FlatAtZero bool
}

// ErrTooManySequences is wrapped by the error that refuses an exact sum for its size.
var ErrTooManySequences = hmm.ErrTooMany

// OperatorProduct returns the log-likelihood of each sequence, with shape (sequences), or
// (types, sequences) where the model has types. The sequences have shape (sequences, length), and hold
// symbols from 0, with −1 or NaN to pad the end of a shorter one. Before a sequence's last symbol,
// either is a missing symbol: the chain moves on, and emits with a factor of 1. An impossible
// sequence gets −∞.
//
// Products are rescaled, so that no length underflows. Derivatives past the first come from the
// forward recursion as a Scan, which is slower. They are an error at a sequence that is impossible
// only because a varying probability is zero, and at one that needs a state whose probability has
// fallen below about 1e-250 of the others'.
//
// A probability of exactly zero gets its one-sided slope. That holds through an impossible sequence
// too, for any function of the result that has a finite slope there, such as Exp or a mixture by
// LogSumExp. Where the slope is infinite, the gradient is not finite. Nor is it where the −∞ of such
// a sequence leaves the step of a loop.
func OperatorProduct(m HMM, sequences *graph.Expr) *graph.Expr {
	if bad := failed(m.Transitions, m.Emissions, m.Initial, sequences); bad != nil {
		return bad
	}
	shape := sequences.Shape()
	p, err := m.product("OperatorProduct")
	if err == nil && (len(shape) != 2 || shape.Size() == 0) {
		err = fmt.Errorf("the sequences have shape %v, not (sequences, length)", shape)
	}
	if err == nil && !m.FlatAtZero {
		err = p.findPinnedZeros()
	}
	if err != nil {
		return graph.Errorf("OperatorProduct: %w", err)
	}
	p.count = shape[0]
	p.newScorer = func() (scorer, error) {
		b, err := hmm.NewBatch(p.Structure, shape[0], shape[1])
		return batchScorer{b}, err
	}
	return graph.Apply(p, append(p.params, sequences)...)
}

// ExactOperatorProduct returns the probability of every sequence of a length that some type can
// produce, with shape (sequences) or (types, sequences), in the order of PossibleSequences. Summing a
// function of it gives an exact expectation. Past about 8 million sequences it carries an error that
// wraps ErrTooManySequences.
func ExactOperatorProduct(m HMM, length int) *graph.Expr {
	if bad := failed(m.Transitions, m.Emissions, m.Initial); bad != nil {
		return bad
	}
	p, language, err := m.enumerate(length)
	if err != nil {
		return graph.Errorf("ExactOperatorProduct: %w", err)
	}
	p.count, p.language, p.length = language.Len(), language, length
	p.newScorer = func() (scorer, error) {
		e, err := language.NewExact()
		return exactScorer{e}, err
	}
	return graph.Apply(p, p.params...)
}

// PossibleSequences returns the number of sequences that ExactOperatorProduct scores, and a function
// that returns the k-th, or nil if there is none.
func PossibleSequences(m HMM, length int) (count int, sequence func(k int) []int, err error) {
	if bad := failed(m.Transitions, m.Emissions, m.Initial); bad != nil {
		return 0, nil, bad.Err()
	}
	_, language, err := m.enumerate(length)
	if err != nil {
		return 0, nil, err
	}
	return language.Len(), func(k int) (symbols []int) {
		if k >= 0 && k < language.Len() {
			symbols = make([]int, length)
			language.Sequence(symbols, k)
		}
		return symbols
	}, nil
}

func (m HMM) enumerate(length int) (*product, *hmm.Language, error) {
	p, err := m.product("ExactOperatorProduct")
	if err != nil {
		return nil, nil, err
	}
	if length < 1 {
		return nil, nil, fmt.Errorf("the length is %d, not positive", length)
	}
	var possible []bool
	if m.Possible != nil {
		values, err := Broadcast(m.Possible, p.params[0].Shape()...).Value()
		if err != nil {
			return nil, nil, fmt.Errorf("the possible transitions: %w", err)
		}
		for _, v := range values {
			possible = append(possible, v != 0)
		}
	}
	language, err := hmm.Enumerate(p.Structure, possible, length)
	return p, language, err
}

// product checks the model's shapes, and gives each field its axis of types.
func (m HMM) product(name string) (*product, error) {
	given := []*graph.Expr{m.Transitions, m.Emissions, m.Initial}
	emissions := m.Emissions.Shape()
	if len(emissions) < 2 || emissions.Size() == 0 {
		return nil, fmt.Errorf("the emissions have shape %v, not (states, symbols)", emissions)
	}
	p := &product{name: name}
	p.States, p.Symbols = emissions[len(emissions)-2], emissions[len(emissions)-1]
	wanted := []graph.Shape{{p.States, p.States}, {p.States, p.Symbols}, {p.States}}
	if m.Pattern != nil {
		if m.Pattern.check() != nil || m.Pattern.csr.Rows != p.States || m.Pattern.csr.Cols != p.States {
			return nil, errors.New("the pattern is not a sparse matrix of states by states")
		}
		p.Pattern, wanted[0] = &m.Pattern.csr, graph.Shape{len(m.Pattern.csr.Index)}
	}
	for i, e := range given {
		shape := e.Shape()
		if len(shape) == len(wanted[i])+1 && shape[0] > 0 && (p.types == nil || p.types[0] == shape[0]) {
			p.types, shape = graph.Shape{shape[0]}, shape[1:]
		}
		if !slices.Equal(shape, wanted[i]) {
			return nil, fmt.Errorf("transitions, emissions and initial have shapes %s, not %s, each with or without a first axis of types",
				listed([]graph.Shape{given[0].Shape(), emissions, given[2].Shape()}), listed(wanted))
		}
	}
	p.Types = p.types.Size()
	fixed := make([][]float64, len(given))
	for i, e := range given {
		p.params = append(p.params, Broadcast(e, slices.Concat(p.types, wanted[i])...))
		if e.IsConst() {
			var err error
			if fixed[i], err = p.params[i].Value(); err != nil {
				return nil, err
			}
		}
	}
	p.Fixed, p.params = paramsOf(fixed), slices.Clip(p.params)
	return p, nil
}
