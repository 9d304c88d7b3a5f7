package incentive

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/incentive/internal/search"
)

// A sampled result is scored on scoringSamples fresh sequences, for a standard error of about 0.0015 bits.
// A model so large that they would take more than scoringAllowance gets fewer, down to fewestScoringSamples.
const (
	scoringSamples       = 100_000
	fewestScoringSamples = 10_000
	scoringAllowance     = 4 * search.Second

	// scoringBatches is the number of batches, whose means give the standard error of any objective.
	scoringBatches = 50
)

// describe fills in a design's descriptions and, if the problem samples, its Value.
func (d *designer) describe(ctx context.Context, design *Design) error {
	work, batch := d.problem.Work, 0
	perBatch := work.Response + work.Exact
	if d.Samples > 0 {
		total := min(scoringSamples, max(fewestScoringSamples, scoringAllowance/work.Sequence))
		batch = int(max(total, float64(d.Samples))+scoringBatches-1) / scoringBatches
		perBatch = work.Response + work.Sequence*float64(batch)
	}
	// The caller is waiting to stop, and the least description takes four evaluations.
	const patience = search.Second / 8
	if ctx.Err() != nil && perBatch > patience {
		return nil
	}
	r := d.withSamples(batch)
	keyInput := graph.Var("key", len(key{}))
	weights, err := r.weights(keyInput)
	if err != nil {
		return err
	}
	program, err := graph.Compile([]*graph.Expr{r.x, keyInput}, []*graph.Expr{weights, r.cost(), ops.Add(r.loss(weights), r.cost())})
	if err != nil {
		return err
	}
	unseen := ^d.settings.Seed
	paid, err := r.score(ctx, program, design.X, newKey(unseen), scoringBatches)
	if err != nil {
		return err
	}
	design.Value = paid.Value
	// It serves only for comparison. An objective may be undefined there, and the design stands all the same.
	if unpaid, err := r.score(ctx, program, make([]float64, len(design.X)), newKey(unseen), scoringBatches/5); err == nil {
		design.Paid, design.Unpaid = paid, unpaid
	}
	return nil
}

// score describes x on a number of batches, or on the exact sum. The program gives the weights, the cost
// and J. Once ctx has ended, two batches will do.
func (m *model) score(ctx context.Context, program *graph.Program, x []float64, key *key, batches int) (*Evaluation, error) {
	if m.Samples == 0 {
		batches = 1
	}
	e, byType := &Evaluation{}, make([][]float64, m.types)
	var values []float64
	for len(values) < batches && (len(values) < 2 || ctx.Err() == nil) {
		out, err := program.Run(x, key.next())
		if err != nil {
			return nil, err
		}
		count := len(out[0]) / m.types
		for i := range byType {
			byType[i] = append(byType[i], out[0][i*count:][:count]...)
		}
		e.Cost, values = out[1][0], append(values, out[2][0])
	}
	var weights []float64
	for _, row := range byType {
		weights = append(weights, row...)
	}
	floats.Scale(1/float64(len(values)), weights)
	m.summarize(e, weights)
	if e.Value = stat.Mean(values, nil); m.Samples > 0 {
		e.ValueStderr = stat.StdDev(values, nil) / math.Sqrt(float64(len(values)))
	}
	if m.Objective == Entropy {
		e.ValueStderr = e.EntropyStderr // the same, but from every sequence and not from a few batches
	}
	return e, nil
}
