// Package check compares the routes of an incentive problem, stage by stage.
//
// J is computed in six stages: Q*, the policies, the likelihoods P(y|i), the posteriors, the entropy
// and the total. Each route is run through all of them on the same sequences, which gives its trace.
// The traces are compared in values and in derivatives, with finite differences as the referee, so a
// mistake shows in the first stage that it touches.
//
// A few terms recur. A key names one draw of sequences. The basis is the set of directions in which
// derivatives are compared: the payments' own axes, or a few random directions if they are many.
// A slope is a derivative along one of them.
package check

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/route"
)

// A checker holds what all checks at one point share.
type checker struct {
	*model
	response Graph // of the route Autodiff
	x        []float64

	ctx      context.Context
	request  *gradcheck.Request
	progress func(evaluations int) error // of the stage under way
	seed     uint64
	rng      *rand.Rand

	count      int         // of possible sequences, or 0 if they are too many to sum over
	directions [][]float64 // the basis; nil means the payments' own axes
	draws      [][]float64 // the estimates that a claim was judged against, if any; the last may be nil

	tolerance, floor float64 // the relative and the absolute error allowed between routes
}

// randomStream sets the check's random numbers apart from others of the same seed. It spells "check".
const randomStream = 0x636865636b

func newChecker(ctx context.Context, p Problem, x []float64, request *gradcheck.Request) (c *checker, err error) {
	c = &checker{model: newModel(p), x: x, ctx: ctx, request: request, seed: request.Seed}
	c.rng = rand.New(rand.NewPCG(c.seed, randomStream))
	if c.count, err = p.CountSequences(); err != nil && c.Samples == 0 {
		return nil, err
	}
	if c.response, err = p.Graph(route.Autodiff); err != nil {
		return nil, err
	}
	c.chooseDirections()
	return c, nil
}

// Run checks p at x, which must be a valid point. If an error ends it after some stages have
// finished, it returns those too. The row of the route Gorgonia, which is slow, is added only if asked for.
func Run(ctx context.Context, p Problem, x []float64, request *gradcheck.Request, withGorgonia bool) (*gradcheck.Table, error) {
	c, err := newChecker(ctx, p, x, request)
	if err != nil {
		return nil, err
	}
	results := new(gradcheck.Table)
	c.noteUnknownFunctions(results)
	if request.Claimed != nil {
		report, err := c.claim(request.Claimed, request.Rounding)
		if err != nil {
			return nil, err
		}
		if results.Add("claimed", "8", report); report.Verdict == gradcheck.Fail && !c.hasDerivation() {
			results.Notes = append(results.Notes, "Nothing else was checked; leave out --claimed to compare the stages.")
			return results, nil
		}
	}
	if request.AsPrinted {
		var stages []gradcheck.Stage
		stages, err = c.asPrinted()
		results.Stages = append(results.Stages, stages...)
	} else {
		err = c.compareRoutes(results, withGorgonia)
	}
	return results, cmp.Or(err, ctx.Err())
}

// compareRoutes adds the six stages, the test for bias and the route Gorgonia to the results.
func (c *checker) compareRoutes(results *gradcheck.Table, withGorgonia bool) error {
	c.begin("running each route")
	t, err := c.newTracer()
	if err != nil {
		return err
	}
	traces, err := t.traceAll()
	if err != nil {
		return err
	}
	stages, err := t.judge(traces)
	if results.Stages = append(results.Stages, stages...); err != nil {
		return err
	}
	stages, err = c.bias()
	if results.Stages = append(results.Stages, stages...); err != nil || !withGorgonia {
		return err
	}
	return t.witness(results, traces[0])
}

// begin reports that a stage begins.
func (c *checker) begin(stage string) { c.progress = c.request.Begin(stage) }

// function returns a scalar as a function of the payments, which is compiled when it is first called.
func (c *checker) function(scalar *graph.Expr) gradcheck.Func {
	compiled := sync.OnceValues(func() (gradcheck.Func, error) { return graph.Objective(ops.Reshape(scalar), c.response.Payments()) })
	return func(grad, x []float64) (float64, error) {
		f, err := compiled()
		if err != nil {
			return 0, err
		}
		return f(grad, x)
	}
}

// evaluate compiles outputs, and runs them once at x.
func (c *checker) evaluate(g Graph, outputs ...*graph.Expr) ([][]float64, error) {
	program, err := graph.Compile([]*graph.Expr{g.Payments()}, outputs)
	if err != nil {
		return nil, err
	}
	return program.Run(c.x)
}
