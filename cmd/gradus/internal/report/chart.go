package report

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Chart is a panel of series on two axes.
type Chart struct {
	Title  string
	X, Y   Axis
	Series []Series
}

// A Series is a named run of points.
type Series struct {
	Name string
	Mark Mark
	X    []float64 // nil means 0, 1, 2, …
	Y    []float64

	Err       []float64 // nil, or how far the error reaches on each side of Y
	Low, High []float64 // in place of Err, the ends of a lopsided range
}

func (s Series) reach(i int) (low, high float64) {
	switch {
	case s.Low != nil:
		return s.Low[i], s.High[i]
	case s.Err != nil:
		return s.Y[i] - s.Err[i], s.Y[i] + s.Err[i]
	}
	return s.Y[i], s.Y[i]
}

// A Mark is a way to draw a series.
type Mark int

// The marks.
const (
	Line   Mark = iota // in a band of error
	Joined             // points on a line, with error bars
	Points             // with error bars
	Bars               // from zero, with error bars; the series of a chart stand side by side
	Guide              // a thin grey line to compare with
)

// MaxSeries is the most series that a chart draws. Its title counts the rest.
const MaxSeries = 12

var chartSize = vg.Point{X: 340, Y: 215}

func (ch Chart) layout(key *legend) (vg.Point, func(draw.Canvas)) {
	series, title := ch.Series[:min(len(ch.Series), MaxSeries)], ch.Title
	if len(series) < len(ch.Series) {
		title += fmt.Sprintf(" (first %d of %d)", len(series), len(ch.Series))
	}
	x, y := newSpan(ch.X), newSpan(ch.Y)
	x.Log = x.Log && slices.ContainsFunc(series, func(s Series) bool { return slices.ContainsFunc(s.X, x.holds) })
	y.Log = y.Log && slices.ContainsFunc(series, func(s Series) bool { return slices.ContainsFunc(s.Y, y.holds) })
	y.fractional = true

	var traces []plot.Plotter
	omitted := 0
	for i, s := range series {
		t := trace{mark: s.Mark, pen: key.add(s.Name, s.Mark.sample), x: x, y: y, slot: i, slots: len(series)}
		if s.Mark == Guide {
			t.mark, t.pen.line = Line, guide(t.pen)
		}
		if s.Mark == Bars && s.Name == "" {
			t.pen.colour = sky // against which error bars show
		}
		omitted += t.gather(s)
		traces = append(traces, t)
	}
	if omitted > 0 {
		title += fmt.Sprintf(" (%d off the scale)", omitted)
	}
	p := newPlot(title, chartSize.X)
	x.apply(&p.X, chartSize.X-50)
	y.apply(&p.Y, chartSize.Y-20)
	rule := draw.LineStyle{Color: color.Gray{Y: 0xe6}, Width: 0.5}
	p.Add(&plotter.Grid{Horizontal: rule})
	p.Add(traces...)
	return vg.Point{X: chartSize.X, Y: max(chartSize.Y, 12*vg.Length(min(len(y.Names), maxNames)))}, p.Draw
}

// sample draws the mark in a legend.
func (m Mark) sample(c draw.Canvas, p pen) {
	if m == Bars {
		fill(c, p.colour, draw.Crop(c, 6, -6, 0, 0).Rectangle)
	}
	if m == Guide {
		m, p.line = Line, guide(p)
	}
	if m == Line || m == Joined {
		c.StrokeLine2(p.line, c.Min.X, c.Center().Y, c.Max.X, c.Center().Y)
	}
	if m == Points || m == Joined {
		c.DrawGlyph(p.glyph, c.Center())
	}
}

func guide(p pen) draw.LineStyle {
	return draw.LineStyle{Color: slate, Width: 0.7, Dashes: p.line.Dashes}
}

// A trace is what can be drawn of a series.
type trace struct {
	mark        Mark
	pen         pen
	x, y        *span
	slot, slots int       // its place among the chart's series
	runs        [][]datum // a point that has no place on the axes ends a run
}

type datum struct {
	x, y, low, high float64
	run             int
}

// maxPoints is about the most points drawn of one series.
const maxPoints = 600

// blockPoints is the most points that are held at once. A longer series is first thinned block by block.
const blockPoints = 1 << 18

// gather takes in a series and widens the spans to hold it. It returns how many points it left out.
func (t *trace) gather(s Series) (omitted int) {
	x, y := t.x, t.y
	var data, thinned []datum
	for i, v := range s.Y {
		d := datum{x: float64(i), y: v, low: v, high: v, run: omitted}
		if s.X != nil {
			d.x = s.X[i]
		}
		if !x.holds(d.x) || !y.holds(d.y) {
			omitted++
			continue
		}
		if low, high := s.reach(i); low <= v && v <= high && y.holds(high) {
			d.low, d.high = low, high
		}
		x.include(d.x)
		y.include(d.y, d.low, d.high)
		if s.Mark == Bars && !x.Log {
			x.lo, x.hi = min(x.lo, d.x-0.5), max(x.hi, d.x+0.5)
			y.include(0)
		}
		if data = append(data, d); len(data) == blockPoints {
			thinned, data = append(thinned, thin(data)...), data[:0]
		}
	}
	if thinned != nil {
		data = append(thinned, thin(data)...)
	}
	for i, d := range thin(data) {
		if i == 0 || d.run != t.runs[len(t.runs)-1][0].run {
			t.runs = append(t.runs, nil)
		}
		t.runs[len(t.runs)-1] = append(t.runs[len(t.runs)-1], d)
	}
	return omitted
}

// thin keeps the ends of long data, and the lowest and highest point of each stretch between.
func thin(data []datum) []datum {
	if len(data) <= maxPoints {
		return data
	}
	byHeight := func(a, b datum) int { return cmp.Compare(a.y, b.y) }
	kept := []datum{data[0]}
	for stretch := range slices.Chunk(data, 2*len(data)/maxPoints+1) {
		a, b := slices.MinFunc(stretch, byHeight), slices.MaxFunc(stretch, byHeight)
		if a.x > b.x {
			a, b = b, a
		}
		kept = append(kept, a, b)
	}
	return slices.Compact(append(kept, data[len(data)-1]))
}

// Plot implements plot.Plotter.
func (t trace) Plot(c draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	at := func(x, y float64) vg.Point { return vg.Point{X: toX(t.x.place(x)), Y: toY(max(t.y.place(y), p.Y.Min))} }
	for _, run := range t.runs {
		var middle, low, high []vg.Point
		for _, d := range run {
			width, aside := 0.8/float64(t.slots), float64(t.slot)-float64(t.slots-1)/2
			if t.mark == Points && t.x.Names != nil {
				d.x += aside * min(width, 0.15)
			}
			if t.mark == Bars {
				d.x += aside * width
				half := vg.Point{X: max(0.4, toX(0.46*width)-toX(0))}
				fill(c, t.pen.colour, vg.Rectangle{Min: at(d.x, 0).Sub(half), Max: at(d.x, d.y).Add(half)})
			}
			middle, low, high = append(middle, at(d.x, d.y)), append(low, at(d.x, d.low)), append(high, at(d.x, d.high))
		}
		t.drawErrors(c, low, high)
		if t.mark == Line || t.mark == Joined {
			stroke(c, t.pen.line, middle)
		}
		if t.mark == Points || t.mark == Joined || t.mark == Line && len(run) == 1 {
			for _, point := range middle {
				c.DrawGlyph(t.pen.glyph, point)
			}
		}
	}
}

func (t trace) drawErrors(c draw.Canvas, low, high []vg.Point) {
	if t.mark == Line && len(low) > 1 && !slices.Equal(low, high) {
		pale := t.pen.colour
		pale.A = 0x38
		slices.Reverse(high)
		c.FillPolygon(pale, slices.Concat(low, high))
		return
	}
	var pieces [][]vg.Point
	serif := vg.Point{X: 2.5}
	for i, a := range low {
		if b := high[i]; a != b {
			pieces = append(pieces, []vg.Point{a, b}, []vg.Point{a.Sub(serif), a.Add(serif)}, []vg.Point{b.Sub(serif), b.Add(serif)})
		}
	}
	style := draw.LineStyle{Color: t.pen.colour, Width: 0.8}
	if t.mark == Bars {
		style.Color = ink
	}
	stroke(c, style, pieces...)
}
