// Package hmm computes the likelihoods of sequences under several hidden Markov models, the
// types, and their derivatives with respect to the models. For one type,
//
//	P(o₁…oₙ) = μᵀ diag(E[:,o₁]) T diag(E[:,o₂]) T … diag(E[:,oₙ]) 1,
//
// so the start state emits first, no transition follows the last symbol, and the empty sequence
// has likelihood Σμ. Nothing need be normalised.
//
// A [Batch] scores given sequences with one of two engines. The first meets in the middle: it
// pushes rows along a trie of beginnings and a trie of endings, one matrix product a level, and
// joins them at a pivot symbol. The second, for large sparse models, visits only the states that
// a sequence allows at each position, with the types side by side in the lanes of a vector.
// An [Exact] scores every sequence of a [Language] by joining whole blocks of beginnings and endings.
//
// Beliefs are rescaled by powers of two, so no length underflows. The rare sequence for which one
// scale a belief may not do, as when a state fades to 10⁻³⁰⁰ of the others and then proves right,
// is detected and scored again, slowly, with an exponent for every state.
//
// Work is cut into pieces by the size of the problem alone, and partial sums are added in order,
// so results have the same bits at any thread count. A Batch or Exact serves one call at a time.
package hmm
