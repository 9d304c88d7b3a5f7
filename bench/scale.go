package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A Scaling is the outcome of Scale.
type Scaling struct {
	Curves     []Curve
	Crossovers []Crossover
	Unverified []int // the sizes at which the routes were not verified
}

// A Curve is the time of one route's value and gradient against size. Its slices have an entry for
// each size that was timed.
type Curve struct {
	Route           string
	Sizes           []float64
	Seconds, Q1, Q3 []float64 // the median and the quartiles

	// Exponent is p in seconds ∝ sizeᵖ. It is fitted to the larger half of the sizes, and at least
	// three if there are as many, since fixed costs hide it at the small ones. With one size it is NaN.
	Exponent float64

	Stopped string // why the curve ends early, if it does
}

// A Crossover says that from about Size on, the route Faster overtakes the route Slower.
type Crossover struct {
	Faster, Slower string
	Size           float64
}

// Scale calls Run on the problem of each size. The sizes must be positive and rising. A route that
// is skipped at one size is not tried at larger ones. If ctx is done, or a later size cannot be built,
// Scale returns the curves so far with the error.
func Scale(ctx context.Context, sizes []int, problem func(size int) (Problem, error), settings *Settings) (*Scaling, error) {
	s, err := settings.withDefaults()
	if err != nil {
		return nil, err
	}
	if problem == nil || len(sizes) < 2 || !positiveAndRising(sizes) {
		return nil, fmt.Errorf("scaling needs a problem, and two or more sizes that are positive and rising, unlike %v", sizes)
	}
	scaling, progress := new(Scaling), s.Progress
	for i, size := range sizes {
		s.Progress = func(stage string) { progress(fmt.Sprintf("size %d: %s", size, stage)) }
		if err = scaling.extend(ctx, size, problem, &s); err != nil {
			err = fmt.Errorf("at size %d: %w", size, err)
			failedAtOnce := i == 0 && ctx.Err() == nil
			if errors.Is(err, ErrDisagree) || failedAtOnce {
				return nil, err
			}
			break
		}
	}
	for i := range scaling.Curves {
		c := &scaling.Curves[i]
		c.Exponent = c.fit()
		for _, earlier := range scaling.Curves[:i] {
			scaling.Crossovers = append(scaling.Crossovers, crossovers(earlier, *c)...)
		}
	}
	return scaling, err
}

func positiveAndRising(sizes []int) bool {
	previous := 0
	for _, size := range sizes {
		if size <= previous {
			return false
		}
		previous = size
	}
	return true
}

// extend adds a point to each curve that has not stopped.
func (s *Scaling) extend(ctx context.Context, size int, problem func(int) (Problem, error), settings *Settings) error {
	p, err := problem(size)
	if err != nil {
		return err
	}
	begun := len(s.Curves) > 0
	p.Routes = slices.DeleteFunc(slices.Clone(p.Routes), func(r Route) bool { return s.curve(r.Name).Stopped != "" })
	if begun && len(p.Routes) == 0 {
		return nil
	}
	report, err := Run(ctx, p, settings)
	if report == nil {
		return err
	}
	for _, r := range report.Results {
		c, t := s.curve(r.Name), r.WithGradient
		c.Sizes, c.Seconds = append(c.Sizes, float64(size)), append(c.Seconds, t.Median)
		c.Q1, c.Q3 = append(c.Q1, t.Q1), append(c.Q3, t.Q3)
	}
	for _, skip := range report.Skipped {
		s.curve(skip.Name).Stopped = fmt.Sprintf("at %d: %s", size, skip.Reason)
	}
	if !report.Verified && len(report.Results) > 0 {
		s.Unverified = append(s.Unverified, size)
	}
	if begun {
		return ctx.Err() // that every route has met its limit is a finding
	}
	return err
}

// curve returns the curve of a route, which it adds if need be.
func (s *Scaling) curve(route string) *Curve {
	i := slices.IndexFunc(s.Curves, func(c Curve) bool { return c.Route == route })
	if i < 0 {
		i, s.Curves = len(s.Curves), append(s.Curves, Curve{Route: route})
	}
	return &s.Curves[i]
}

// fit returns the curve's Exponent, the least-squares slope of log seconds against log size.
func (c Curve) fit() float64 {
	const minPoints = 3 // with two, the noise in one time would decide the slope
	n := len(c.Sizes)
	if n < 2 {
		return math.NaN()
	}
	var x, y []float64
	for i := max(0, min(n/2, n-minPoints)); i < n; i++ {
		x, y = append(x, math.Log(c.Sizes[i])), append(y, math.Log(c.Seconds[i]))
	}
	_, slope := stat.LinearRegression(x, y, nil, false)
	return slope
}

// clearLead is the ratio of times below which two routes count as level.
// Timings of the same code often differ by some percent from run to run.
const clearLead = 1.1

// crossovers finds where a clear lead changes hands, by interpolation on log axes. A lead is
// clear if it is large enough and the quartiles do not overlap, so that noise makes no crossover.
func crossovers(a, b Curve) (found []Crossover) {
	var lastSize, lastLead float64
	for i, size := range a.Sizes {
		k := slices.Index(b.Sizes, size)
		if k < 0 {
			continue
		}
		lead := math.Log(b.Seconds[k] / a.Seconds[i])
		level := math.Abs(lead) < math.Log(clearLead)
		quartilesOverlap := a.Q1[i] <= b.Q3[k] && b.Q1[k] <= a.Q3[i]
		if level || quartilesOverlap {
			continue
		}
		if changedHands := lead*lastLead < 0; changedHands {
			c := Crossover{a.Route, b.Route, lastSize * math.Pow(size/lastSize, lastLead/(lastLead-lead))}
			if lead < 0 {
				c.Faster, c.Slower = c.Slower, c.Faster
			}
			found = append(found, c)
		}
		lastSize, lastLead = size, lead
	}
	return found
}
