// Package diagnose finds the faulty step of a derivation. Given an objective as a graph and a wrong
// gradient, it makes each plausible mistake in the backward pass, and reports those that reproduce it:
//
//	report := diagnose.Check(loss, []*graph.Expr{x}, gradient, at, nil)
//	fmt.Println(report) // fail: model.go:31: your gradient treats the result of Sum as a constant …
//
// A few terms recur. The claim is the gradient under test. An operation is something that the user
// wrote once, and its instances are the expressions that it became, one for each time that it ran.
// A candidate is one mistake at some instances of one operation. Its effect is what it adds to the gradient.
package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
)

// A Problem is a function whose derivative has been claimed.
type Problem struct {
	// Y is the function. If it has several elements, the claim is its Jacobian, with a row for each.
	Y *graph.Expr
	// Vars are its variables. A point holds them one after another.
	Vars []*graph.Expr
	// Alternatives are further mistakes to try, which the graph of Y does not show.
	Alternatives []Alternative
	// TimeLimit bounds the search; the default is 4 s. A backward pass that has begun is always finished.
	TimeLimit time.Duration
}

// An Alternative is a mistake that is stated as another graph, whose derivative is the wrong one.
type Alternative struct {
	Kind  gradcheck.Kind
	Place graph.Place
	Text  string             // continues "your gradient …"
	Build func() *graph.Expr // stands in for Y
}

// A Claim is a derivative that was computed elsewhere.
type Claim struct {
	At, Values []float64
	// Rounding, unless nil, is the most by which each of the Values may be off for other causes than a mistake.
	Rounding []float64
	// Sampled says that Rounding is the error of a sample. So much would fit within it that only single mistakes are tried.
	Sampled bool
	// Func, unless nil, stores the claim at any point in dst. A match must then hold at other points too.
	Func func(dst, x []float64) error
}

const (
	defaultTimeLimit = 4 * time.Second
	defaultTolerance = 1e-5 // as in gradcheck.Check
)

// Check is [gradcheck.Check] for a graph, followed by [Explain] if the claim fails. The function claimed stores
// the gradient of y at a point or, if y has several elements, its Jacobian in row-major order.
func Check(y *graph.Expr, vars []*graph.Expr, claimed func(dst, x []float64), x []float64, settings *gradcheck.Settings) *gradcheck.Report {
	report, values := judge(y, vars, claimed, x, settings)
	Explain(report, Problem{Y: y, Vars: vars}, Claim{At: x, Values: values, Func: func(dst, x []float64) error {
		claimed(dst, x)
		return nil
	}}, settings)
	return report
}

// judge returns the verdict on a claim, and the claim at x.
func judge(y *graph.Expr, vars []*graph.Expr, claimed func(dst, x []float64), x []float64, settings *gradcheck.Settings) (*gradcheck.Report, []float64) {
	program, err := graph.Compile(vars, []*graph.Expr{y})
	switch {
	case err != nil:
	case claimed == nil:
		err = errors.New("the function to check is nil")
	case y.Size() == 0 || len(x) == 0:
		err = errors.New("there are no entries to check")
	case len(x) != sizeOf(vars):
		err = fmt.Errorf("x has %d entries, but the variables have %d", len(x), sizeOf(vars))
	}
	if err != nil {
		return &gradcheck.Report{Verdict: gradcheck.Inconclusive, Reason: gradcheck.BadInput, Err: err}, nil
	}
	values := make([]float64, y.Size()*len(x))
	claimed(values, slices.Clone(x))
	f := func(dst, x []float64) error {
		out, err := program.Run(split(x, vars)...)
		if err == nil {
			copy(dst, out[0])
		}
		return err
	}
	if y.Size() != 1 {
		return gradcheck.CheckJacobian(f, mat.NewDense(y.Size(), len(x), values), x, settings), values
	}
	return gradcheck.CheckVector(func(_, x []float64) (float64, error) {
		value := []float64{math.NaN()}
		err := f(value, x)
		return value[0], err
	}, values, nil, x, settings), values
}

// Explain looks for the mistake behind a claim whose report is a failure, and changes no other report. What
// it finds becomes the report's Explanation, and its Diagnosis unless that says as much more simply. If it
// finds nothing, or is cut short, the report's note says so. The verdict never changes.
//
// Of the settings it reads the tolerances, the bounds, Constants, Terms, Seed and Context.
func Explain(report *gradcheck.Report, problem Problem, claim Claim, settings *gradcheck.Settings) {
	if report == nil || report.Verdict != gradcheck.Fail || !worthExplaining(report.Diagnosis.Kind, claim.Values) {
		return
	}
	s := &search{Settings: *cmp.Or(settings, new(gradcheck.Settings)), problem: problem, claim: claim, simple: report.Diagnosis}
	s.Tolerance, s.rng = cmp.Or(s.Tolerance, defaultTolerance), rand.New(rand.NewPCG(s.Seed, randomStream))
	limit := cmp.Or(problem.TimeLimit, defaultTimeLimit)
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeoutCause(cmp.Or(s.Context, context.Background()), limit, errOutOfTime)
	defer cancel()

	err := s.run()
	s.writeTo(report)
	switch {
	case errors.Is(err, errOutOfTime):
		report.AddNote("the search for the faulty step ran out of time after %v, with %d of %d mistakes tried", limit, s.tried, len(s.candidates))
	case err != nil:
		report.AddNote("the search for the faulty step stopped: %v", err)
	case report.Explanation == nil:
		s.noteFailure(report)
	}
}

var errOutOfTime = errors.New("out of time")

// randomStream sets the search's random numbers apart from others of the same seed. It spells "diag".
const randomStream = 0x64696167

// worthExplaining reports whether a faulty step could say more than a diagnosis of the given kind.
func worthExplaining(kind gradcheck.Kind, claimed []float64) bool {
	complete := []gradcheck.Kind{gradcheck.NotANumber, gradcheck.Rounded, gradcheck.Permuted}
	return !slices.Contains(complete, kind) && allFinite(claimed) && !allZero(claimed)
}

// validate checks that the claim fits the problem.
func (p Problem) validate(c Claim) error {
	for _, e := range append([]*graph.Expr{p.Y}, p.Vars...) {
		if err := e.Err(); err != nil {
			return err
		}
	}
	n := sizeOf(p.Vars)
	switch {
	case len(c.At) != n || len(c.Values) != n*p.Y.Size():
		return fmt.Errorf("the point has %d entries and the claim %d, but the problem needs %d and %d", len(c.At), len(c.Values), n, n*p.Y.Size())
	case c.Rounding != nil && len(c.Rounding) != len(c.Values):
		return fmt.Errorf("the claim has %d entries, but its rounding has %d", len(c.Values), len(c.Rounding))
	}
	return nil
}

func sizeOf(vars []*graph.Expr) (n int) {
	for _, v := range vars {
		n += v.Size()
	}
	return n
}

// split cuts a point into its variables.
func split(x []float64, vars []*graph.Expr) (parts [][]float64) {
	for _, v := range vars {
		parts, x = append(parts, x[:v.Size()]), x[v.Size():]
	}
	return parts
}

func allZero(v []float64) bool {
	return !slices.ContainsFunc(v, func(x float64) bool { return x != 0 })
}

func allFinite(v []float64) bool {
	return !slices.ContainsFunc(v, func(x float64) bool { return math.IsNaN(x - x) })
}

func zerosLike(e *graph.Expr) *graph.Expr { return graph.Zeros(e.Shape()...) }

// constantLike returns values, of which there is one or one for each element of e, as a factor for e.
func constantLike(e *graph.Expr, values []float64) *graph.Expr {
	if len(values) == 1 {
		return graph.Scalar(values[0])
	}
	return ops.Reshape(graph.Const(values), e.Shape()...)
}
