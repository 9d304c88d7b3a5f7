package search

import (
	"context"
	"math"

	"github.com/gradus-go/gradus/solvers"
)

// A round is one stage of the race between the optima.
type round struct {
	contenders  int // the most that descend again
	rankingSize int
	effort
}

// A sparse optimum is nearly settled by its first descent, but a dense one may still gain as much as parts
// it from the next.
var (
	sparseRounds = []round{
		{4, 3072, effort{firstSize: 256, largestSize: 512, samples: 6, adamSize: 96, adamSteps: 72, adamStep: 1}},
	}
	denseRounds = []round{
		{8, 2048, sparseRounds[0].effort},
		{2, 6144, effort{firstSize: 1024, largestSize: 2048, samples: 4, adamSize: 192, adamSteps: 96, adamStep: 1}},
	}
)

// Finish races the best optima, with longer descents and larger samples, and returns up to the given
// number of them, the lowest first. The search is then over.
func (s *Search) Finish(ctx context.Context, most int) []*Optimum {
	s.ctx = ctx
	if s.unpaid < s.attained() { // the descents were too short or too noisy to gain anything
		s.record(&Optimum{Optimum: solvers.Optimum{X: s.zero.x, Value: s.unpaid}})
	}
	const allowance = 7 * Second // for the descents of each round
	rounds := sparseRounds
	if s.isDense() {
		rounds = denseRounds
	}
	for _, round := range rounds {
		if s.optima = s.optima[:min(len(s.optima), most)]; len(s.optima) < 2 || s.Work.IsExact(round.firstSize) {
			break
		}
		if contenders := afford(allowance, round.work(s.Work), 0, round.contenders); contenders > 1 {
			s.refine(contenders, round.effort, s.fresh(round.rankingSize))
		}
	}
	return s.optima
}

// refine ranks the optima on a new sample, and descends again from those that may yet be the best, up to the given
// number. It changes nothing if the context ends during the ranking, since values on two samples cannot be compared.
func (s *Search) refine(most int, e effort, ranking Sample) {
	// An optimum may yet be the best if it trails by less than this, over the root of the last sample's size.
	// That is several standard errors, since the last descents were rough as well.
	const contention = 3.5 // spans
	cutoff, contenders := s.attained()+contention*s.span()/math.Sqrt(float64(s.ranking.Size)), 1
	for contenders < min(most, len(s.optima)) && s.optima[contenders].Value < cutoff {
		contenders++
	}
	if contenders == 1 && s.ranking.Size > rankingSample {
		return
	}
	points := make([]*point, len(s.optima))
	s.each(len(points), func(e Evaluator, k int) {
		points[k] = &point{x: s.optima[k].X, value: valueOrInf(e, s.optima[k].X, ranking)}
	})
	if s.ctx.Err() != nil {
		return
	}
	s.ranking = ranking
	for k, r := range s.descend(points[:contenders], e) {
		if r.x != nil {
			points[k] = &r.point
		}
	}
	optima := s.optima
	s.optima = nil
	for k, o := range optima {
		if o.X, o.Value = points[k].x, points[k].value; o.Value < inf {
			s.record(o)
		}
	}
}

// IsWorse reports whether x is plainly worse than one of the optima that Finish returned.
func (s *Search) IsWorse(x []float64, o *Optimum) bool {
	return len(s.optima) > 0 && valueOrInf(s.evaluator(0), x, s.ranking) > o.Value+s.noise(s.ranking)
}
