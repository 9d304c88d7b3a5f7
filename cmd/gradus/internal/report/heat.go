package report

import (
	"image"
	"image/color"
	"math"
	"sync"

	"gonum.org/v1/plot/palette/moreland"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// shades runs from white to dark blue in equal steps of lightness.
var shades = sync.OnceValue(func() []color.Color {
	ramp, err := moreland.NewLuminance([]color.Color{color.NRGBA{0x08, 0x30, 0x6b, 0xff}, blue, sky, color.White})
	if err != nil {
		panic(err) // the colours above are not in order of lightness
	}
	ramp.SetMax(1)
	all := make([]color.Color, 128)
	for i := range all {
		if all[i], err = ramp.At(1 - float64(i)/float64(len(all)-1)); err != nil {
			panic(err)
		}
	}
	return all
})

// depth places v on a scale from 0 to top. The square root keeps small values in sight.
func depth(v, top float64) float64 {
	if share := v / top; share > 0 {
		return math.Sqrt(min(share, 1))
	}
	return 0
}

func shade(depth float64) color.Color { return shades()[int(depth*float64(len(shades())-1))] }

// maxShapes is the most cells or agents that are drawn as shapes. More become an image.
const maxShapes = 1000

// paint fills the canvas with rows × columns cells, from the top left.
func paint(c draw.Canvas, rows, columns int, colour func(cell int) color.Color) {
	if rows*columns <= maxShapes {
		for cell := range rows * columns {
			fill(c, colour(cell), cellOf(c, rows, columns, cell))
		}
		return
	}
	// Viewers blur an image that they enlarge, so each cell takes several pixels.
	zoom := max(1, 800/max(rows, columns))
	img := image.NewRGBA(image.Rect(0, 0, columns*zoom, rows*zoom))
	for cell := range rows * columns {
		shade := color.RGBAModel.Convert(colour(cell)).(color.RGBA)
		for pixel := range zoom * zoom {
			img.SetRGBA(cell%columns*zoom+pixel%zoom, cell/columns*zoom+pixel/zoom, shade)
		}
	}
	c.DrawImage(c.Rectangle, img)
}

func cellOf(c draw.Canvas, rows, columns, cell int) vg.Rectangle {
	size := vg.Point{X: c.Size().X / vg.Length(columns), Y: c.Size().Y / vg.Length(rows)}
	corner := vg.Point{X: c.Min.X + size.X*vg.Length(cell%columns), Y: c.Max.Y - size.Y*vg.Length(cell/columns+1)}
	return vg.Rectangle{Min: corner, Max: corner.Add(size)}
}

var hairline = draw.LineStyle{Color: ink, Width: 0.5}

func frame(c draw.Canvas, style draw.LineStyle) {
	c.SetLineStyle(style)
	c.Stroke(c.Path())
}

// scaleWidth is the room that drawScale needs.
const scaleWidth vg.Length = 58

// drawScale draws the colour bar of the values from 0 to top, to the right of a canvas.
func drawScale(beside draw.Canvas, label string, top float64) {
	c := draw.Crop(beside, beside.Size().X+7, 15, 0, 0)
	const steps = 24
	for i := range steps { // each covers the last, so that no seams show
		fill(c, shade((float64(i)+0.5)/steps), draw.Crop(c, 0, 0, c.Size().Y*vg.Length(i)/steps, 0).Rectangle)
	}
	frame(c, hairline)
	style := lettering(8)
	style.XAlign = text.XLeft
	for _, tick := range linearTicks(0, top, false) {
		y := c.Y(depth(tick.Value, top))
		c.StrokeLine2(hairline, c.Max.X, y, c.Max.X+2, y)
		c.FillText(style, vg.Point{X: c.Max.X + 3, Y: y}, tick.Label)
	}
	style = lettering(9)
	style.Rotation = math.Pi / 2
	c.FillText(style, vg.Point{X: c.Max.X + 34, Y: c.Center().Y}, label)
}
