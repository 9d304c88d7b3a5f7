package check

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops/diagnose"
	"github.com/gradus-go/gradus/problems/incentive/analytic"
	"github.com/gradus-go/gradus/problems/incentive/internal/stock"
	"github.com/gradus-go/gradus/problems/mdp"
	"github.com/gradus-go/gradus/problems/route"
)

// A Problem is an incentive problem as the checks need it. Package incentive implements it.
type Problem interface {
	Describe() Description

	// WithSamples and EntropyAlone return changed copies. In the second, J is the entropy.
	WithSamples(samples int) Problem
	EntropyAlone() Problem

	// CountSequences returns the number of terms in the exact sum, or an error if they are too many.
	CountSequences() (int, error)
	// Key returns the key of a seed's first draw of sequences.
	Key(seed uint64) []float64
	// AsSequences splits drawn symbols, given as [sample][observation].
	AsSequences(drawn []float64) [][]int

	// Has reports whether the problem has a route, and Func returns J by it, on a key's sequences.
	Has(route.Route) bool
	Func(route.Route) (func(grad, x, key []float64) (float64, error), error)
	// Graph returns the graph of the route Autodiff or Primitive.
	Graph(route.Route) (Graph, error)
	// Formulas and EntropyAt are the route Analytic.
	Formulas() (*analytic.Model, error)
	EntropyAt(point *analytic.Point, key []float64) (*analytic.Entropy, error)
	// Stock and LossAt are the route Gorgonia.
	Stock() (*stock.Model, error)
	LossAt(point *stock.Point, key []float64) stock.Quantity

	// Derivation returns J as the paper derives it, with the mistakes that its graph does not show. It is the exact
	// sum if key is nil, and otherwise the estimate from the sequences that the key draws at x.
	Derivation(x, key []float64) (diagnose.Problem, error)

	// PosteriorByType returns the leader's mean posterior for each true type.
	PosteriorByType(x []float64, seed uint64) ([][]float64, error)
}

// A Description holds the data of a problem, with its defaults filled in.
type Description struct {
	Followers []mdp.Follower
	Priors    []float64
	Durations []float64  // Σ γᵗ over the horizon, for each type
	Payments  [][][2]int // the states and actions that each pays for

	Types, States, Actions int
	Moves                  int // pairs of states between which some type can move
	Observations, Samples  int
	Horizon                int // zero if there is none
}

// A Graph gives the stages of a problem as expressions in the payments. Sequences have the shape
// (sequences, observations), and likelihoods and weights the shape (types, sequences).
type Graph interface {
	// For returns the same graph as a part of a changed copy of its problem.
	For(Problem) Graph

	Payments() *graph.Expr // the variable
	ActionValues() *graph.Expr
	Policies() *graph.Expr
	PriorColumn() *graph.Expr

	Draw(key *graph.Expr) (sequences *graph.Expr)
	LogLikelihoods(sequences *graph.Expr) *graph.Expr
	LogMixture(logLikelihoods *graph.Expr) *graph.Expr // log P(y)

	// The weights of sequences are their likelihoods in the exact sum, and importance weights in a
	// sample. Weights gives whichever the problem uses; FrozenWeights is for a sample that is held fixed.
	AllLikelihoods() *graph.Expr
	Weights(key *graph.Expr) (*graph.Expr, error)
	FrozenWeights(sequences, logDrawn []float64) *graph.Expr

	// J is Loss + Cost, and Terms names its summands.
	Loss(weights *graph.Expr) *graph.Expr
	Cost() *graph.Expr
	Terms(weights *graph.Expr) map[string]*graph.Expr
	// Bits returns −Σ weight·log₂ p.
	Bits(weight, p *graph.Expr) *graph.Expr
}

// A model is a problem together with its description.
type model struct {
	Problem
	Description
}

func newModel(p Problem) *model { return &model{p, p.Describe()} }

func (m *model) withSamples(samples int) *model { return newModel(m.WithSamples(samples)) }

func (m *model) entropyAlone() *model { return newModel(m.EntropyAlone()) }
