// Package hmm computes the likelihoods of sequences under several hidden Markov models, the
// types, and their derivatives with respect to the models. For one type,
//
//	P(o₁…oₙ) = μᵀ diag(E[:,o₁]) T diag(E[:,o₂]) T … diag(E[:,oₙ]) 1,
//
// so the start state emits first, no transition follows the last symbol, and the empty sequence
// has likelihood Σμ. Nothing need be normalised. T may differ from step to step.
//
// The algorithm is the scaled forward–backward algorithm (Rabiner, 1989). Its terms here:
//
//   - A belief is the forward vector α at one position, and a message is α or the backward vector β.
//   - A row is a state that sequences of the given length can reach.
//   - A pivot is the symbol at which a sequence is cut into a beginning and an ending. The
//     likelihood is Σₛ α(s)·E(s, pivot)·β(s), with α from the beginning and β from the ending.
//   - The support of a sequence is, at each position, the states on some path that can produce it.
//
// A [Batch] scores given sequences with one of two engines. The first meets in the middle: it
// pushes messages along a trie of beginnings and a trie of endings, one matrix product a level, and
// joins them at the pivot. The second, for large sparse models, visits only the support, with the
// types side by side in the lanes of a vector.
// An [Exact] scores every sequence of a [Language] by joining whole blocks of beginnings and endings.
//
// Beliefs are rescaled by powers of two, so no length underflows. One scale for a whole belief may
// still not do, as when a state falls to 10⁻³⁰⁰ of the others and then proves right. underflow.go
// detects such sequences, and widescorer.go scores them again with an exponent for every state.
// boundary.go has the one-sided slopes at a likelihood of zero, and missing.go the missing symbols.
//
// Work is cut into pieces by the size of the problem alone, and partial sums are added in order,
// so results have the same bits at any thread count. A Batch or Exact serves one call at a time.
package hmm
