package report

import (
	"bytes"
	"cmp"
	"fmt"
	"image/color"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Figure is a grid of panels over one legend. Series of the same name look the same in all of them.
type Figure struct {
	Name, Caption string
	Panels        []Panel
	Columns       int // zero means as many as fit
}

// A Panel is a [Chart], a [Map] or a [Swarm].
type Panel interface {
	// layout adds the panel's entries to the legend, and returns its size and what draws it.
	layout(*legend) (vg.Point, func(draw.Canvas))
}

const (
	pageWidth vg.Length = 790 // the most that a row of panels takes
	margin    vg.Length = 6   // around each panel
)

// SVG returns the figure as an SVG file.
func (f Figure) SVG() ([]byte, error) {
	svg, err := f.render(func(w, h vg.Length) vg.CanvasWriterTo { return vgsvg.New(w, h) })
	// Arial has the same metrics, and is found where Liberation is not.
	const family = `style="font-family:Liberation Sans`
	svg = bytes.ReplaceAll(svg, []byte(family), []byte(family+",Arial,sans-serif"))
	return bytes.ReplaceAll(svg, []byte(`href="data:image/jpg`), []byte(`href="data:image/png`)), err // vgsvg mislabels them
}

// PDF returns the figure as a PDF file.
func (f Figure) PDF() ([]byte, error) {
	return f.render(func(w, h vg.Length) vg.CanvasWriterTo { return pdfCanvas{vgpdf.New(w, h)} })
}

func (f Figure) render(newCanvas func(w, h vg.Length) vg.CanvasWriterTo) (content []byte, err error) {
	defer func() {
		if fault := recover(); fault != nil { // which is how gonum/plot reports most faults
			content, err = nil, fmt.Errorf("cannot draw the figure %s: %v", f.Name, fault)
		}
	}()
	var key legend
	var cell vg.Point
	painters := make([]func(draw.Canvas), len(f.Panels))
	for i, panel := range f.Panels {
		var size vg.Point
		size, painters[i] = panel.layout(&key)
		cell = vg.Point{X: max(cell.X, size.X+2*margin), Y: max(cell.Y, size.Y+2*margin)}
	}
	if _, stretches := f.Panels[0].(Chart); stretches && len(f.Panels) == 1 {
		cell = vg.Point{X: 1.45 * cell.X, Y: 1.15 * cell.Y}
	}
	rows, columns := arrange(len(painters), cmp.Or(f.Columns, int(pageWidth/cell.X)))
	width := cell.X * vg.Length(columns)
	below := key.flow(width)
	canvas := newCanvas(width, cell.Y*vg.Length(rows)+below)
	c := draw.New(canvas)
	fill(c, color.White, c.Rectangle)
	for i, paint := range painters {
		corner := vg.Point{X: cell.X * vg.Length(i%columns), Y: c.Max.Y - cell.Y*vg.Length(i/columns+1)}
		tile := draw.Canvas{Canvas: canvas, Rectangle: vg.Rectangle{Min: corner, Max: corner.Add(cell)}}
		paint(draw.Crop(tile, margin, -margin, margin, -margin))
	}
	key.draw(c, below)
	var out bytes.Buffer
	_, err = canvas.WriteTo(&out)
	return out.Bytes(), err
}

// arrange places n panels in as few rows as it can, and then evens the rows out.
func arrange(n, fit int) (rows, columns int) {
	rows = (n-1)/max(1, fit) + 1
	return rows, (n-1)/rows + 1
}

func fill(c draw.Canvas, colour color.Color, r vg.Rectangle) {
	c.SetColor(colour)
	c.Fill(r.Path())
}

// stroke draws the given pieces of line as one path.
func stroke(c draw.Canvas, style draw.LineStyle, pieces ...[]vg.Point) {
	var path vg.Path
	for _, piece := range pieces {
		path.Move(piece[0])
		for _, point := range piece[1:] {
			path.Line(point)
		}
	}
	if len(path) > 0 {
		c.SetLineStyle(style)
		c.Stroke(path)
	}
}
