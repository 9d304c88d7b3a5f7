package report

import (
	"image/color"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// leastArrowSide is the side of the smallest cell in which an arrow can be read.
const leastArrowSide = 6

// side returns the least side that the map's cells are given.
func (m Map) side() vg.Length { return mapSide / vg.Length(max(m.rows(), m.Columns)) }

// drawArrow draws an arrowhead whose tip is at middle + along. Its white rim shows on any shade.
func drawArrow(c draw.Canvas, middle, along vg.Point) {
	tip, base, across := middle.Add(along), middle.Sub(along.Scale(0.6)), vg.Point{X: -along.Y, Y: along.X}.Scale(0.8)
	corners := []vg.Point{tip, base.Add(across), base.Sub(across), tip}
	stroke(c, draw.LineStyle{Color: color.White, Width: 1}, corners)
	c.FillPolygon(ink, corners)
}

// drawArrows draws each arrow on the border that its move crosses, clear of the cell's words.
// It keeps to the right, so that opposite moves pass each other.
func (m Map) drawArrows(c draw.Canvas, reach vg.Length) {
	for i, cell := range m.Cells {
		box := draw.Canvas{Rectangle: cellOf(c, m.rows(), m.Columns, i)}
		for _, step := range cell.Arrows {
			along := vg.Point{X: vg.Length(step.X), Y: -vg.Length(step.Y)}
			border := box.Center().Add(vg.Point{X: along.X * box.Size().X / 2, Y: along.Y * box.Size().Y / 2})
			aside := vg.Point{X: along.Y, Y: -along.X}.Scale(0.9 * reach)
			if step.Y != 0 { // a payment is written just above this border
				border.Y -= 0.7 * reach
			}
			drawArrow(c, border.Add(aside), along.Scale(reach))
		}
	}
}
