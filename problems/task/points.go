package task

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/solvers"
)

// maxPoints catches a mistyped count, which would otherwise run for days.
const maxPoints = 10_000

// CheckPoints makes a check of t at x, and then at points that the seed draws around x, n in all. It returns
// the checks, and the points at which they were made. check is usually t.Check with a request; a claim
// in that request must be computed anew for each point.
//
// It stops at the first point that fails, and returns the checks made there. Otherwise each row is
// that of its worst point. The points keep within the bounds, which a registered kind gives by a method
// Bounds() solvers.Box. With an error, it returns what it has found so far.
func CheckPoints(ctx context.Context, t Task, x []float64, n int, seed uint64, check func(x []float64) (*Checks, error)) (*Checks, [][]float64, error) {
	if n < 1 || n > maxPoints {
		return nil, nil, fmt.Errorf("--points is %d; it must be from 1 to %d", n, maxPoints)
	}
	all, err := check(x)
	points := [][]float64{slices.Clone(x)}
	if err != nil || n == 1 || all.Verdict() == gradcheck.Fail {
		return all, points, err
	}
	s := &scatter{task: t, centre: x, check: check, rng: rand.New(rand.NewPCG(seed, pointsStream)), conclusive: all.Verdict() == gradcheck.Pass}
	for len(points) < n {
		point, found, err := s.next(ctx)
		if err != nil {
			all.Stop(err)
			return all, points, fmt.Errorf("at point %d of %d: %w", len(points)+1, n, err)
		}
		points = append(points, point)
		place := fmt.Sprintf("point %d of %d, x = %s", len(points), n, table.Brief(point))
		if found.Verdict() == gradcheck.Fail {
			found.Notes = append(found.Notes, fmt.Sprintf("This is %s. No earlier point failed.", place))
			return found, points, nil
		}
		all.keepWorst(found, place)
	}
	all.Notes = append(all.Notes, fmt.Sprintf("Each row gives the worst of %d points.", n))
	return all, points, nil
}

// keepWorst takes those rows of a check at another place that are worse than its own.
func (c *Checks) keepWorst(other *Checks, place string) {
	for _, row := range other.Stages {
		if row.Report.Verdict != gradcheck.Pass {
			row.Report.AddNote("at %s", place)
		}
		i := slices.IndexFunc(c.Stages, func(own gradcheck.Stage) bool { return own.Name == row.Name })
		if i < 0 {
			c.Stages = append(c.Stages, row)
			continue
		}
		pair := gradcheck.Table{Stages: []gradcheck.Stage{c.Stages[i], row}}
		c.Stages[i] = *pair.Worst()
	}
}

// pointsStream sets these random numbers apart from others of the same seed. It spells "points".
const pointsStream = 0x706f696e7473

// A scatter checks a task at random points around a centre.
type scatter struct {
	task       Task
	centre     []float64
	check      func(x []float64) (*Checks, error)
	rng        *rand.Rand
	conclusive bool // the check passed at the centre
}

// next checks one more point. It first reaches far enough to change signs and to take other branches.
// Where the objective is not defined, or the check cannot decide as it did at the centre, it draws nearer.
func (s *scatter) next(ctx context.Context) (x []float64, found *Checks, err error) {
	const (
		attempts = 12 // the last reaches 1e-7 as far as the first
		shrink   = 4
	)
	reach := 1.0
	for range attempts {
		point := s.draw(reach)
		reach /= shrink
		if _, err = s.task.Evaluate(ctx, point); ctx.Err() != nil {
			return nil, nil, ctx.Err()
		} else if err != nil && !s.hasValue(point) {
			continue
		}
		x = point
		if found, err = s.check(x); err != nil || found.Verdict() != gradcheck.Inconclusive || !s.conclusive {
			return x, found, err
		}
	}
	if found == nil {
		return nil, nil, fmt.Errorf("the objective is defined at no point that was drawn near x: %w", err)
	}
	return x, found, nil
}

// hasValue reports whether the objective is finite at x, whatever its gradient does there.
func (s *scatter) hasValue(x []float64) bool {
	f, err := s.task.Func(s.task.Routes()[0])
	if err != nil {
		return false
	}
	value, err := f(nil, x)
	return err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// draw moves each finite entry of the centre by a normal step of deviation reach·(1 + |entry|).
// An entry that passes a bound is drawn evenly between that bound and the centre, or a step inside it.
func (s *scatter) draw(reach float64) []float64 {
	bounds, x := boxOf(s.task), slices.Clone(s.centre)
	for i, v := range x {
		if math.IsInf(v, 0) {
			continue
		}
		lower, upper := boundAt(bounds.Lower, i, math.Inf(-1)), boundAt(bounds.Upper, i, math.Inf(1))
		v = min(max(v, lower), upper)
		step := reach * (1 + math.Abs(v)) * s.rng.NormFloat64()
		if x[i] = v + step; x[i] < lower || x[i] > upper {
			from, to := max(lower, v-math.Abs(step)), min(upper, v+math.Abs(step))
			x[i] = from + (to-from)*s.rng.Float64()
		}
	}
	return x
}

func boundAt(bound []float64, i int, none float64) float64 {
	if len(bound) == 0 {
		return none
	}
	return bound[i%len(bound)] // one number stands for all
}

// boxOf returns the bounds on a task's variables.
func boxOf(t Task) (box solvers.Box) {
	switch t := t.(type) {
	case *Script:
		return t.Scenario.Script.Bounds
	case *Incentive:
		for _, p := range t.Scenario.Incentive.Payments {
			box.Lower, box.Upper = append(box.Lower, 0), append(box.Upper, cmp.Or(p.Max, math.Inf(1)))
		}
	case *Leader:
		for _, p := range t.Drawn.Payments {
			box.Lower, box.Upper = append(box.Lower, p.Min), append(box.Upper, p.Max)
		}
	case interface{ Bounds() solvers.Box }:
		return t.Bounds()
	}
	return box
}
