package main

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
	"github.com/gradus-go/gradus/solvers"
)

// figures adds what can be drawn of the payments x, whose evaluation with the given seed is e.
func (iv incentiveView) figures(page *report.Page, x []float64, e *incentive.Evaluation, seed uint64) error {
	p := iv.Incentive
	states, actions, symbols := p.Followers[0].Dims()
	page.Set("model", fmt.Sprintf("%d types, %d states, %d actions, %d symbols, %d payments", len(p.Followers), states, actions, symbols, len(x)))
	page.Set("sequences", fmt.Sprintf("%d observations each; %s", p.Observations, iv.basis(e)))
	iv.describeFollowers(page)
	page.Set("cost", fmt.Sprintf("l1 %g, l2 %g, expected %g", p.Cost.L1, p.Cost.L2, p.Cost.Expected))
	if p.Budget > 0 {
		page.Set("budget", fmt.Sprint(p.Budget))
	}
	err := iv.drawOccupancy(page, x)
	iv.drawConfusion(page, e)
	switch {
	case len(x) == 1:
		return errors.Join(err, iv.drawLandscape(page, x[0], e, seed))
	case iv.Grid != nil && len(x) > maxMarked:
		paid := iv.paidCells(x)
		page.Add("payments", "The largest payment in each cell of the whole grid.", iv.gridMap("Payments", "amount", paid, slices.Max(paid), nil))
	default:
		bars := chart("Payments", "paid for", "amount", report.Series{Mark: report.Bars, Y: x})
		for k := 0; k < len(x) && len(x) <= shown; k++ {
			bars.X.Names = append(bars.X.Names, iv.paymentName(k))
		}
		page.Add("payments", "The amount of each payment, in the scenario's order.", bars)
	}
	return err
}

// describeFollowers adds the settings that may differ from one type or sensor to the next.
func (iv incentiveView) describeFollowers(page *report.Page) {
	p := iv.Incentive
	page.Set("temperature", forEach(iv.types, each(p.Followers, func(f mdp.Follower) string {
		temperature, policyTemperature := p.Temperatures(f)
		return fmt.Sprintf("%g; of the policy, %g", temperature, policyTemperature)
	})))
	if p.Horizon > 0 {
		page.Set("horizon", fmt.Sprintf("%d steps", p.Horizon))
	}
	if iv.Grid == nil {
		return
	}
	var sensors, rates []string
	for k, name := range iv.Grid.SymbolNames()[1:] {
		sensors, rates = append(sensors, "sensor "+name), append(rates, fmt.Sprint(iv.Grid.Detection(k+1)))
	}
	if len(sensors) > 0 {
		page.Set("detection", forEach(sensors, rates))
	}
}

// forEach returns the value that all share, or else the first few names with theirs.
func forEach(names, values []string) string {
	if slices.Min(values) == slices.Max(values) {
		return values[0]
	}
	var parts []string
	for k, name := range names[:min(len(names), shown)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", name, values[k]))
	}
	if len(names) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(parts, ", ")
}

// maxDrawnTypes is the most types whose occupancy is drawn.
const maxDrawnTypes = 6

func (iv incentiveView) drawOccupancy(page *report.Page, x []float64) error {
	before, err := iv.Incentive.Occupancy(make([]float64, len(x)))
	if err != nil {
		return err
	}
	after, err := iv.Incentive.Occupancy(x)
	if err != nil {
		return err
	}
	const share = "share of time"
	caption, types := "Where each type spends the observed steps, without and with the payments.", iv.types
	if len(types) > maxDrawnTypes {
		caption += fmt.Sprintf(" These are the first %d of %d types.", maxDrawnTypes, len(types))
		types = types[:maxDrawnTypes]
	}
	shares := slices.Concat(before[:len(types)], after[:len(types)])
	top := slices.Max(each(shares, slices.Max))
	var view image.Rectangle
	var choices [2][]*mat.Dense // unpaid and paid
	if iv.Grid != nil {
		for k, at := range [][]float64{make([]float64, len(x)), x} {
			if choices[k], err = iv.Incentive.Choices(at); err != nil {
				return err
			}
		}
		view = iv.visited(shares, top)
		caption += fmt.Sprintf(" Letters are the map's. The best paid cells, %d at most, are marked with their largest payment.", maxMarked)
		caption += " An arrow is a move that the type chooses in at least a third of its steps from that cell."
	}
	var panels []report.Panel
	for i, name := range types {
		if iv.Grid == nil {
			panels = append(panels, chart(name, "state", share,
				report.Series{Name: "unpaid", Mark: report.Bars, Y: before[i]}, report.Series{Name: "paid", Mark: report.Bars, Y: after[i]}))
			continue
		}
		panels = append(panels,
			iv.withArrows(iv.gridMap(name+", unpaid", share, before[i], top, nil), choices[0][i]).Crop(view),
			iv.withArrows(iv.gridMap(name+", paid", share, after[i], top, x), choices[1][i]).Crop(view))
	}
	page.Figures = append(page.Figures, report.Figure{Name: "occupancy", Caption: caption, Panels: panels, Columns: 2})
	return nil
}

// withArrows marks a type's usual moves on a map, given how often it takes each action in each state.
// Where a policy varies with time, that weighs each step by the chance of being in the cell then.
func (iv incentiveView) withArrows(m report.Map, choices *mat.Dense) report.Map {
	const (
		rarelyThere = 0.02    // expected visits, below which a cell is off the type's routes
		usualShare  = 1.0 / 3 // of the choices in a cell; a type that does not care gives each a quarter
	)
	steps := map[string]image.Point{"north": {Y: -1}, "south": {Y: 1}, "west": {X: -1}, "east": {X: 1}}
	names := iv.Grid.ActionNames()
	for state := range m.Cells {
		counts := choices.RawRowView(state)
		visits := floats.Sum(counts)
		for action, count := range counts {
			if visits >= rarelyThere && count >= usualShare*visits && !iv.Grid.IsSink(state) {
				m.Cells[state].Arrows = append(m.Cells[state].Arrows, steps[names[action]])
			}
		}
	}
	return m
}

// visited returns the columns and rows worth drawing: all of a small grid,
// and of a large one those round the cells whose share would show.
func (iv incentiveView) visited(shares [][]float64, top float64) (view image.Rectangle) {
	rows, columns := iv.Grid.Dims()
	if max(rows, columns) <= 32 {
		return image.Rect(0, 0, columns, rows)
	}
	for _, share := range shares {
		for state, v := range share {
			if row, column := iv.Grid.Cell(state); v >= 1e-4*top {
				view = view.Union(image.Rect(column-2, row-2, column+3, row+3))
			}
		}
	}
	return view
}

// maxMarked is the most cells whose payments are marked on a map.
const maxMarked = 24

// paidCells returns the most that an action is paid in each state.
func (iv incentiveView) paidCells(x []float64) []float64 {
	rows, columns := iv.Grid.Dims()
	paid, byPair := make([]float64, rows*columns), map[incentive.Pair]float64{}
	for k, amount := range x {
		for _, pair := range iv.Incentive.Payments[k].Pairs() {
			byPair[pair] += amount
		}
	}
	for pair, amount := range byPair {
		paid[pair.State] = max(paid[pair.State], amount)
	}
	return paid
}

// gridMap shades the grid by a value for each state, and marks the payments x.
func (iv incentiveView) gridMap(title, scale string, values []float64, top float64, x []float64) report.Map {
	cells, sensors := make([]report.Cell, len(values)), iv.Grid.SymbolNames()
	for state, v := range values {
		cell := report.Cell{Value: v, Wall: iv.Grid.IsWall(state)}
		if terrain := iv.Grid.Terrain(state); terrain != '.' && !cell.Wall {
			cell.Text = string(terrain)
		}
		if symbol := iv.Grid.Symbol(state); symbol > 0 {
			cell.Sensor = sensors[symbol]
		}
		cells[state] = cell
	}
	paid := iv.paidCells(x)
	for _, state := range rank(len(paid), func(s int) float64 { return paid[s] })[:min(len(paid), maxMarked)] {
		if paid[state] > 0 {
			cells[state].Paid = fmt.Sprintf("%.3g", paid[state])
		}
	}
	_, columns := iv.Grid.Dims()
	return report.Map{
		Title: title, X: report.Axis{Label: "column"}, Y: report.Axis{Label: "row"},
		Columns: columns, Cells: cells, Scale: scale, Top: top,
	}
}

func (iv incentiveView) drawConfusion(page *report.Page, e *incentive.Evaluation) {
	types := iv.types
	cells := each(slices.Concat(e.PosteriorByType...), func(p float64) report.Cell {
		return report.Cell{Value: p, Text: fmt.Sprintf("%.2f", p)}
	})
	page.Add("confusion", "What the leader believes under the payments, averaged over the sequences of each true type. Each row adds up to 1.",
		report.Map{
			Title: "Confusion matrix", X: report.Axis{Label: "believed type", Names: types}, Y: report.Axis{Label: "true type", Names: types},
			Columns: len(types), Cells: cells, Scale: "mean posterior", Top: 1,
		})
}

// drawLandscape draws J against the only payment, and marks its evaluation e at x.
func (iv incentiveView) drawLandscape(page *report.Page, x float64, e *incentive.Evaluation, seed uint64) error {
	payment := iv.Incentive.Payments[0]
	end := max(x, min(2*max(x, payment.Start, 2), payment.Max, cmp.Or(iv.Incentive.Budget, math.Inf(1))))
	amounts, found, err := survey(floats.Span(make([]float64, curvePoints), 0, end), func(amount float64) (*incentive.Evaluation, error) {
		return iv.Incentive.Evaluate([]float64{amount}, incentive.Autodiff, seed)
	})
	if err != nil {
		return err
	}
	c := objectiveChart("payment for "+iv.paymentName(0), amounts, found)
	c.Series = append(c.Series, report.Series{Name: "this result", Mark: report.Points, X: []float64{x}, Y: []float64{e.Value}})
	page.Add("landscape", "The objective J and the entropy H against the only payment.", c)
	return nil
}

// objectiveChart draws J and H, the latter with its standard error if it is sampled.
func objectiveChart(label string, x []float64, found []*incentive.Evaluation) report.Chart {
	return chart("Objective and entropy", label, "J; H in bits",
		report.Series{Name: "J", X: x, Y: each(found, func(e *incentive.Evaluation) float64 { return e.Value })},
		report.Series{
			Name: "H(type | y)", X: x, Y: each(found, func(e *incentive.Evaluation) float64 { return e.Entropy }),
			Err: each(found, func(e *incentive.Evaluation) float64 { return e.EntropyStderr }),
		})
}

// drawProgress evaluates some iterates of the best run again, and draws the paper's figure 3.
func (iv incentiveView) drawProgress(page *report.Page, path []solvers.Progress, seed uint64) error {
	reached, found, err := survey(path, func(p solvers.Progress) (*incentive.Evaluation, error) {
		e, err := iv.Incentive.Evaluate(p.X, incentive.Autodiff, seed)
		if err == nil {
			e.Gradient = nil // it may be large
		}
		return e, err
	})
	if err != nil {
		return err
	}
	steps, last := each(reached, iteration), path[len(path)-1]
	payments := chart("Payments", "iteration", "amount")
	const most = 5
	if len(last.X) > most {
		payments.Title = fmt.Sprintf("The %d largest of %d payments", most, len(last.X))
	}
	for _, k := range rank(len(last.X), func(k int) float64 { return last.X[k] })[:min(len(last.X), most)] {
		payments.Series = append(payments.Series,
			report.Series{Name: iv.paymentName(k), X: each(path, iteration), Y: each(path, func(p solvers.Progress) float64 { return p.X[k] })})
	}
	page.Add("progress", fmt.Sprintf("The objective J, the entropy H and the payments along the best run, which is that from start %d.", last.Start+1),
		objectiveChart("iteration", steps, found), payments)

	posterior := chart("Belief in the true type", "iteration", "mean posterior")
	for i, name := range iv.types {
		posterior.Series = append(posterior.Series,
			report.Series{Name: name, X: steps, Y: each(found, func(e *incentive.Evaluation) float64 { return e.PosteriorByType[i][i] })})
	}
	page.Add("posterior", "The probability that the leader gives each type when it is the true one, along the best run.", posterior)
	return nil
}

// posteriorFigure returns the figures of infer.
func posteriorFigure(types []string, posteriors [][]float64) func(*report.Page) error {
	return func(page *report.Page) error {
		c := chart("Posterior of each sequence", "sequence, from 0", "P(type | y)")
		for i, name := range types {
			c.Series = append(c.Series, report.Series{Name: name, Mark: report.Points, Y: each(posteriors, func(p []float64) float64 { return p[i] })})
		}
		page.Add("posteriors", "The probability of each type, given each logged sequence.", c)
		return nil
	}
}
