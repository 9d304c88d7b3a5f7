package main

import (
	"strconv"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/game/learn"
)

// drawBeliefs adds the figure of posterior consistency, unless the agents know θ.
func drawBeliefs(page *report.Page, s *learn.Summary) {
	if s.BeliefMeans == nil {
		return
	}
	times := each(s.BeliefSteps, func(t int) float64 { return float64(t + 1) }) // so that the prior has a place on a log axis
	course := logChart("Distance from the true θ", "step + 1", "root mean square",
		report.Series{Name: "error of a belief's mean", Mark: report.Joined, X: times, Y: s.BeliefError.Mean, Err: s.BeliefError.Stderr},
		report.Series{Name: "its standard deviation", Mark: report.Joined, X: times, Y: s.BeliefDeviation.Mean, Err: s.BeliefDeviation.Stderr})
	course.X.Log = true

	// Each entry of θ has a column, in which the agents stand side by side.
	// Of a crowd it shows an even sample.
	const halfWidth, mostShown = 0.3, 200
	k := len(s.Theta)
	means := report.Series{Name: "an agent's final mean", Mark: report.Points}
	truth := report.Series{Name: "the true θ", Mark: report.Guide}
	agents := len(s.BeliefMeans) / k
	var entries []string
	for entry, theta := range s.Theta {
		entries = append(entries, strconv.Itoa(entry))
		for n := 0; n < agents; n += 1 + (agents-1)/mostShown {
			means.X = append(means.X, float64(entry)+halfWidth*(2*(float64(n)+0.5)/float64(agents)-1))
			means.Y = append(means.Y, s.BeliefMeans[n*k+entry])
		}
		truth.X, truth.Y = append(truth.X, float64(entry)-0.5, float64(entry)+0.5), append(truth.Y, theta, theta)
	}
	final := chart("Final beliefs in the first run", "entry of θ", "mean of the belief", means, truth)
	final.X.Names = entries
	page.Add("beliefs", "Posterior consistency. The error and the deviation are taken over agents and entries of θ, "+
		"and both vanish if the beliefs converge to the truth. Bars reach one standard error to each side of the mean over runs.",
		course, final)
}

// drawRegrets adds each agent's regret, if there are reference runs.
func drawRegrets(page *report.Page, s *learn.Summary) {
	if s.RegretBound == nil {
		return
	}
	series := []report.Series{{Name: "measured", Mark: report.Points, Y: s.AgentRegret.Mean, Err: s.AgentRegret.Stderr}}
	if bounds := s.RegretBound.Bounds; bounds != nil {
		series = append(series, report.Series{Name: "the bound of Theorem 3", Mark: report.Points, Y: bounds})
	}
	page.Add("regrets", "Each agent's regret, with the bound of Theorem 3 where its constant is known. "+
		"Bars reach one standard error to each side of the mean over runs.", chart("Regret of each agent", "agent", "regret", series...))
}
