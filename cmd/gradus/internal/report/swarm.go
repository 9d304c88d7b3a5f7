package report

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Swarm is a panel of agents in the plane. Of many agents it shows the density.
type Swarm struct {
	Title   string
	X, Y    string // the labels of the axes
	Agents  [][2]float64
	Edges   [][2]int
	Centres [][2]float64 // of the clusters that draw the agents
	Extent  [][2]float64 // further points to keep in view, so that several panels share their axes
}

var (
	edgeLine    = draw.LineStyle{Color: color.Gray{Y: 0x80}, Width: 0.7}
	agentGlyph  = draw.GlyphStyle{Color: blue, Radius: 2, Shape: draw.CircleGlyph{}}
	centreGlyph = draw.GlyphStyle{Color: vermilion, Radius: 4.5, Shape: draw.PyramidGlyph{}}
)

func (s Swarm) crowded() bool { return len(s.Agents) > maxShapes }

func (s Swarm) layout(key *legend) (vg.Point, func(draw.Canvas)) {
	x, y := newSpan(Axis{Label: s.X}), newSpan(Axis{Label: s.Y})
	x.fractional, y.fractional = true, true
	for _, point := range slices.Concat(s.Agents, s.Centres, s.Extent) {
		x.include(point[0])
		y.include(point[1])
	}
	p := newPlot(s.Title, mapSide)
	x.apply(&p.X, mapSide)
	y.apply(&p.Y, mapSide)

	right := scaleWidth
	if s.crowded() || len(s.Edges) > 3*maxShapes {
		s.Edges = nil
	}
	if !s.crowded() {
		right = 0
		key.add("agent", func(c draw.Canvas, _ pen) { c.DrawGlyph(agentGlyph, c.Center()) })
	}
	if len(s.Edges) > 0 {
		key.add("edge", func(c draw.Canvas, _ pen) { Line.sample(c, pen{line: edgeLine}) })
	}
	if len(s.Centres) > 0 {
		key.add("centre of a cluster", func(c draw.Canvas, _ pen) { c.DrawGlyph(centreGlyph, c.Center()) })
	}
	p.Add(s)
	// Both axes have one scale, unless that would leave the panel a sliver.
	aspect := vg.Length((p.Y.Max - p.Y.Min) / (p.X.Max - p.X.Min))
	if aspect < 0.4 || aspect > 2.5 {
		aspect = 1
	}
	return framed(p, vg.Point{X: mapSide * min(1, 1/aspect), Y: mapSide * min(1, aspect)}, right)
}

// Plot implements plot.Plotter.
func (s Swarm) Plot(c draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	at := func(point [2]float64) vg.Point { return vg.Point{X: toX(point[0]), Y: toY(point[1])} }
	if s.crowded() {
		s.drawDensity(c, p)
	} else {
		var edges [][]vg.Point
		for _, e := range s.Edges {
			if a, b := at(s.Agents[e[0]]), at(s.Agents[e[1]]); c.Contains(a) && c.Contains(b) {
				edges = append(edges, []vg.Point{a, b})
			}
		}
		stroke(c, edgeLine, edges...)
	}
	for _, centre := range s.Centres[:min(len(s.Centres), maxShapes)] {
		c.DrawGlyph(centreGlyph, at(centre))
	}
	for i := 0; i < len(s.Agents) && !s.crowded(); i++ {
		if point := at(s.Agents[i]); c.Contains(point) { // an agent whose place is unknown is at NaN
			c.DrawGlyph(agentGlyph, point)
		}
	}
	frame(c, hairline)
}

func (s Swarm) drawDensity(c draw.Canvas, p *plot.Plot) {
	const bins = 64
	counts := make([]float64, bins*bins)
	for _, point := range s.Agents {
		if x, y := p.X.Norm(point[0]), 1-p.Y.Norm(point[1]); x >= 0 && x < 1 && y >= 0 && y < 1 {
			counts[int(y*bins)*bins+int(x*bins)]++
		}
	}
	top := max(1, slices.Max(counts))
	paint(c, bins, bins, func(bin int) color.Color { return shade(depth(counts[bin], top)) })
	drawScale(c, "agents in a square", top)
}
