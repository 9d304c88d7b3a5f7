package incentive

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/ops"
)

// An ImpossibleError reports a sequence that no type of positive prior can produce.
type ImpossibleError struct {
	Sequence int // counted from 0
}

func (e *ImpossibleError) Error() string {
	return fmt.Sprintf("no type can produce sequence %d", e.Sequence+1)
}

// batchSymbols bounds the symbols that Infer scores at once, padding included, to 8 MiB of them.
const batchSymbols = 1 << 20

// Infer returns P(type | y) under the payments x for each sequence y. The sequences may have any
// lengths, and an empty one gives the prior. A symbol of −1 is an observation that is missing.
// With a horizon each begins at step 0, and one that outlasts the horizon is a [HorizonError].
func (p *Problem) Infer(x []float64, sequences [][]int) ([][]float64, error) {
	watched, sequences, err := p.watching(sequences)
	if err != nil {
		return nil, err
	}
	r, err := watched.responseAt(x)
	if err != nil || len(sequences) == 0 {
		return nil, err
	}
	longest := 0
	for k, y := range sequences {
		if t := slices.IndexFunc(y, func(symbol int) bool { return symbol < -1 || symbol >= r.symbols }); t >= 0 {
			return nil, fmt.Errorf("sequence %d has the symbol %d, but symbols run from 0 to %d", k+1, y[t], r.symbols-1)
		}
		longest = max(longest, len(y))
	}
	// A sequence takes its posterior, a slice of that and a place in the order; a batch is held three times.
	if err := limit.CheckMemory("the posteriors", float64(8*r.types+32)*float64(len(sequences))+24*float64(max(longest, batchSymbols))); err != nil {
		return nil, err
	}
	chains, err := evaluate([]*graph.Expr{r.x}, []*graph.Expr{r.chains}, x)
	if err != nil {
		return nil, err
	}
	all, posteriors := make([]float64, len(sequences)*r.types), make([][]float64, len(sequences))
	for k := range posteriors {
		posteriors[k] = all[k*r.types : (k+1)*r.types : (k+1)*r.types]
	}
	for _, batch := range batchByLength(sequences, batchSymbols/r.types) {
		scored, err := r.posteriorsOf(chains[0], sequences, batch)
		if err != nil {
			return nil, err
		}
		for i, k := range batch {
			copy(posteriors[k], scored[i*r.types:])
		}
	}
	if k := slices.IndexFunc(posteriors, func(p []float64) bool { return floats.Sum(p) == 0 }); k >= 0 {
		return nil, &ImpossibleError{k}
	}
	return posteriors, nil
}

// watching returns the problem with enough observations for the chains of a horizon to cover the
// sequences, and those without the missing observations at their ends.
func (p *Problem) watching(sequences [][]int) (*Problem, [][]int, error) {
	if p.Horizon <= 0 {
		return p, sequences, nil
	}
	watched, trimmed := *p, make([][]int, len(sequences))
	for k, y := range sequences {
		for len(y) > 0 && y[len(y)-1] == -1 {
			y = y[:len(y)-1]
		}
		if len(y)-1 > p.Horizon {
			return nil, nil, &HorizonError{Sequence: k, Length: len(y), Horizon: p.Horizon}
		}
		trimmed[k], watched.Observations = y, max(watched.Observations, len(y))
	}
	return &watched, trimmed, nil
}

// batchByLength groups the indices of the sequences, from short to long, so that padding a batch to
// its last sequence at most doubles it and leaves it within size symbols, unless one sequence is longer.
func batchByLength(sequences [][]int, size int) (batches [][]int) {
	length := func(k int) int { return max(1, len(sequences[k])) }
	order := make([]int, len(sequences))
	for k := range order {
		order[k] = k
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(length(a)-length(b), a-b) })
	for len(order) > 0 {
		n := 1
		for n < len(order) && length(order[n]) <= 2*length(order[0]) && (n+1)*length(order[n]) <= size {
			n++
		}
		batches, order = append(batches, order[:n]), order[n:]
	}
	return batches
}

// posteriorsOf returns P(type | y) as [sequence][type] for one batch, given the values of r.chains.
func (r *response) posteriorsOf(chains []float64, sequences [][]int, batch []int) ([]float64, error) {
	length := max(1, len(sequences[batch[len(batch)-1]]))
	padded := slices.Repeat([]float64{-1}, length*len(batch))
	for i, k := range batch {
		for t, symbol := range sequences[k] {
			padded[i*length+t] = float64(symbol)
		}
	}
	given := graph.Var("chains", r.chains.Shape()...)
	logJoint := ops.Add(r.logLikelihoods(given, graph.Const(padded, len(batch), length)), ops.Log(r.priorColumn()))
	out, err := evaluate([]*graph.Expr{given}, []*graph.Expr{ops.Transpose(ops.Softmax(logJoint, 0))}, chains)
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

// responseAt returns the followers' response, having checked x. Nothing is sampled from it.
func (p *Problem) responseAt(x []float64) (*response, error) {
	unsampled := *p
	unsampled.Samples = 0
	m, err := newModel(&unsampled)
	if err != nil {
		return nil, err
	}
	if err := m.checkPoint(x); err != nil {
		return nil, err
	}
	return m.respond(Autodiff)
}
