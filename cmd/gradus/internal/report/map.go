package report

import (
	"image"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Map is a panel of shaded cells, such as a grid world or a matrix.
type Map struct {
	Title   string
	X, Y    Axis   // of the columns and rows; never logarithmic
	Columns int    // at least one
	Cells   []Cell // row by row from the top left
	Scale   string // what the values are
	Top     float64

	corner image.Point // the column and row of the first cell
}

// Crop returns the part of a whole map within the given columns and rows, which keep their numbers.
func (m Map) Crop(r image.Rectangle) Map {
	r = r.Intersect(image.Rect(0, 0, m.Columns, m.rows()))
	var cells []Cell
	for row := r.Min.Y; row < r.Max.Y; row++ {
		cells = append(cells, m.Cells[row*m.Columns:][r.Min.X:r.Max.X]...)
	}
	m.Cells, m.Columns, m.corner = cells, r.Dx(), r.Min
	return m
}

// A Cell is one square of a map. Its words are drawn if there is room for them.
type Cell struct {
	Value  float64 // shaded from 0 to the map's Top
	Text   string
	Wall   bool
	Sensor string // cells of one sensor are outlined together
	Paid   string // the amount, if a payment is on offer

	Arrows []image.Point // steps to neighbouring cells, in columns and rows
}

const mapSide vg.Length = 215

var (
	wallColour = color.Gray{Y: 0x80}
	sensorLine = draw.LineStyle{Color: vermilion, Width: 1.2, Dashes: []vg.Length{3, 1.5}}
)

func (m Map) rows() int { return len(m.Cells) / m.Columns }

func (m Map) layout(key *legend) (vg.Point, func(draw.Canvas)) {
	if !(m.Top > 1e-280 && m.Top < 1e280) {
		m.Top = 1
	}
	m.explain(key)
	// Cells are square, unless that would leave the map a sliver.
	longest := vg.Length(max(m.rows(), m.Columns))
	area := vg.Point{X: max(90, mapSide*vg.Length(m.Columns)/longest), Y: max(90, mapSide*vg.Length(m.rows())/longest)}

	p := newPlot(m.Title, area.X+scaleWidth)
	indexAxis(&p.X, m.X, m.corner.X, m.Columns, area.X+20)
	indexAxis(&p.Y, m.Y, m.corner.Y, m.rows(), area.Y+30)
	p.Y.Scale = plot.InvertedScale{Normalizer: plot.LinearScale{}}
	p.Add(m)
	return framed(p, area, scaleWidth)
}

// framed lays out a plot whose data take the given area, with some room to its right.
func framed(p *plot.Plot, area vg.Point, right vg.Length) (vg.Point, func(draw.Canvas)) {
	size := area.Scale(2)
	for range 3 { // the room that labels take depends a little on the size
		size = size.Add(area).Sub(p.DataCanvas(draw.Canvas{Rectangle: vg.Rectangle{Max: size}}).Size())
	}
	return size.Add(vg.Point{X: right}), func(c draw.Canvas) {
		p.Draw(draw.Crop(c, 0, size.X-c.Size().X, c.Size().Y-size.Y, 0))
	}
}

func indexAxis(a *plot.Axis, axis Axis, first, n int, room vg.Length) {
	newSpan(axis).apply(a, room)
	if a.Min, a.Max = float64(first)-0.5, float64(first+n)-0.5; axis.Names == nil {
		a.Tick.Marker = linearTicks(a.Min, a.Max, true)
	}
}

// explain adds what the map has to the legend.
func (m Map) explain(key *legend) {
	square := func(c draw.Canvas) draw.Canvas { return draw.Crop(c, 10, -2, 0, 0) }
	if slices.ContainsFunc(m.Cells, func(c Cell) bool { return c.Wall }) {
		key.add("wall", func(c draw.Canvas, _ pen) { fill(c, wallColour, square(c).Rectangle) })
	}
	if len(m.sensorEdges(draw.Canvas{}, 0)) > 0 {
		key.add("range of a sensor", func(c draw.Canvas, _ pen) { frame(square(c), sensorLine) })
	}
	if slices.ContainsFunc(m.Cells, func(c Cell) bool { return c.Paid != "" }) {
		key.add("payment", func(c draw.Canvas, _ pen) { drawCoin(c, c.Center().Add(vg.Point{X: 4}), 4) })
	}
	if m.side() >= leastArrowSide && slices.ContainsFunc(m.Cells, func(c Cell) bool { return len(c.Arrows) > 0 }) {
		key.add("usual move", func(c draw.Canvas, _ pen) { drawArrow(c, c.Center().Add(vg.Point{X: 4}), vg.Point{X: 4}) })
	}
}

// Plot implements plot.Plotter.
func (m Map) Plot(c draw.Canvas, _ *plot.Plot) {
	paint(c, m.rows(), m.Columns, func(i int) color.Color {
		if m.Cells[i].Wall {
			return wallColour
		}
		return shade(depth(m.Cells[i].Value, m.Top))
	})
	frame(c, hairline)
	size := cellOf(c, m.rows(), m.Columns, 0).Size()
	side := min(size.X, size.Y)
	outline := sensorLine
	if side < 8 {
		outline.Width = 0.6
	}
	stroke(c, outline, m.sensorEdges(c, min(side/16, 1.5))...)
	named := map[string]bool{"": true}
	for i, cell := range m.Cells {
		if named[cell.Sensor] {
			cell.Sensor = ""
		}
		named[cell.Sensor] = true
		m.annotate(draw.Canvas{Canvas: c.Canvas, Rectangle: cellOf(c, m.rows(), m.Columns, i)}, cell, side)
	}
	if m.side() >= leastArrowSide {
		m.drawArrows(c, min(4, side/5))
	}
	drawScale(c, m.Scale, m.Top)
}

// maxEdges is the most pieces of sensors' outlines that are drawn.
const maxEdges = 5000

// sensorEdges returns the borders of the sensors' ranges, moved inwards so that neighbours' both show.
func (m Map) sensorEdges(c draw.Canvas, inset vg.Length) (edges [][]vg.Point) {
	rows := m.rows()
	sensor := func(row, column int) string {
		if row < 0 || row >= rows || column < 0 || column >= m.Columns {
			return ""
		}
		return m.Cells[row*m.Columns+column].Sensor
	}
	for _, side := range [][2]int{{-1, 0}, {1, 0}, {0, -1}, {0, 1}} {
		down, right := side[0], side[1]
		borders := func(row, column int, name string) bool {
			return sensor(row, column) == name && sensor(row+down, column+right) != name
		}
		// corner returns the end of a cell's border: its first for −1, and its last for 1.
		corner := func(row, column int, end vg.Length) vg.Point {
			cell := draw.Canvas{Rectangle: cellOf(c, rows, m.Columns, row*m.Columns+column)}
			x, y := vg.Length(right)+end*vg.Length(down*down), vg.Length(down)+end*vg.Length(right*right)
			return cell.Center().Add(vg.Point{X: x * (cell.Size().X/2 - inset), Y: -y * (cell.Size().Y/2 - inset)})
		}
		for i, cell := range m.Cells {
			row, column, dr, dc := i/m.Columns, i%m.Columns, right*right, down*down
			if cell.Sensor == "" || !borders(row, column, cell.Sensor) || borders(row-dr, column-dc, cell.Sensor) {
				continue
			}
			from := corner(row, column, -1)
			for borders(row+dr, column+dc, cell.Sensor) {
				row, column = row+dr, column+dc
			}
			edges = append(edges, []vg.Point{from, corner(row, column, 1)})
		}
	}
	if len(edges) > maxEdges {
		return nil // they would hide the map
	}
	return edges
}

// annotate draws a cell's payment and, if its side leaves room, its words.
func (m Map) annotate(c draw.Canvas, cell Cell, side vg.Length) {
	style := lettering(min(11, side*0.4))
	if depth(cell.Value, m.Top) > 0.6 {
		style.Color = color.White
	}
	middle := c.Center()
	switch {
	case cell.Paid != "" && side < 25:
		drawCoin(c, middle.Add(vg.Point{X: side / 4, Y: -side / 4}), max(1.5, side/5))
	case cell.Paid != "":
		small := style
		small.Font.Size, small.XAlign = 7.5, text.XLeft
		left := middle.X - small.Width(cell.Paid)/2
		drawCoin(c, vg.Point{X: left - 1, Y: c.Min.Y + 7}, 3.2)
		c.FillText(small, vg.Point{X: left + 3.5, Y: c.Min.Y + 7}, cell.Paid)
		middle.Y += 3
	}
	if side < 13 {
		return
	}
	c.FillText(style, middle, fit(cell.Text, style, side))
	if cell.Sensor != "" {
		size := min(10, side/2)
		badge := draw.Crop(c, 1, 1+size-c.Size().X, c.Size().Y-size-1, -1)
		fill(c, vermilion, badge.Rectangle)
		style.Font.Size, style.Color = 0.8*size, color.White
		c.FillText(style, badge.Center(), fit(cell.Sensor, style, side))
	}
}

func drawCoin(c draw.Canvas, at vg.Point, radius vg.Length) {
	c.DrawGlyphNoClip(draw.GlyphStyle{Color: orange, Radius: radius, Shape: draw.CircleGlyph{}}, at)
	c.DrawGlyphNoClip(draw.GlyphStyle{Color: ink, Radius: radius, Shape: draw.RingGlyph{}}, at)
}
