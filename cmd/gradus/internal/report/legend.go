package report

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The Okabe–Ito colours, without the yellow that is lost on white.
var (
	blue       = color.NRGBA{0x00, 0x72, 0xb2, 0xff}
	vermilion  = color.NRGBA{0xd5, 0x5e, 0x00, 0xff}
	green      = color.NRGBA{0x00, 0x9e, 0x73, 0xff}
	purple     = color.NRGBA{0xcc, 0x79, 0xa7, 0xff}
	orange     = color.NRGBA{0xe6, 0x9f, 0x00, 0xff}
	sky        = color.NRGBA{0x56, 0xb4, 0xe9, 0xff}
	slate      = color.NRGBA{0x77, 0x77, 0x77, 0xff}
	black      = color.NRGBA{0x1a, 0x1a, 0x1a, 0xff} // of series without a name
	colours    = []color.NRGBA{blue, vermilion, green, purple, orange, sky, slate}
	dashes     = [][]vg.Length{nil, {5, 2}, {1.5, 1.5}, {6, 2, 1.5, 2}, {9, 3}}
	glyphs     = []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}, draw.CrossGlyph{}, draw.RingGlyph{}, draw.PlusGlyph{}}
	legendText = lettering(9)
)

// A pen tells a series from the others by colour, dashes and glyph together.
type pen struct {
	colour color.NRGBA
	line   draw.LineStyle
	glyph  draw.GlyphStyle
}

func newPen(colour color.NRGBA, i int) pen {
	return pen{
		colour, draw.LineStyle{Color: colour, Width: 1.4, Dashes: dashes[i%len(dashes)]},
		draw.GlyphStyle{Color: colour, Radius: 2.7, Shape: glyphs[i%len(glyphs)]},
	}
}

// A legend lies under a figure, where it can hide nothing.
type legend struct{ entries []entry }

type entry struct {
	name   string
	sample func(draw.Canvas, pen)
	at     vg.Point // from the legend's top left corner
}

const (
	sampleWidth vg.Length = 22
	lineHeight  vg.Length = 14
	nameWidth   vg.Length = 190
)

// add returns the pen of a name, and gives the name an entry if it has none.
func (l *legend) add(name string, sample func(draw.Canvas, pen)) pen {
	if name == "" {
		return newPen(black, 0)
	}
	i := slices.IndexFunc(l.entries, func(e entry) bool { return e.name == name })
	if i < 0 {
		i, l.entries = len(l.entries), append(l.entries, entry{name: name, sample: sample})
	}
	return newPen(colours[i%len(colours)], i)
}

// flow sets the entries in lines of the given width, and returns the height that they take.
func (l *legend) flow(width vg.Length) (height vg.Length) {
	x := width
	for i, e := range l.entries {
		w := sampleWidth + 4 + legendText.Width(fit(e.name, legendText, nameWidth))
		if x+w > width {
			x, height = 3*margin, height+lineHeight
		}
		l.entries[i].at = vg.Point{X: x, Y: -height}
		x += w + 16
	}
	return height + margin
}

func (l *legend) draw(c draw.Canvas, top vg.Length) {
	style := legendText
	style.XAlign = text.XLeft
	for i, e := range l.entries {
		corner := e.at.Add(vg.Point{Y: top})
		c.Rectangle = vg.Rectangle{Min: corner, Max: corner.Add(vg.Point{X: sampleWidth, Y: 10})}
		e.sample(c, newPen(colours[i%len(colours)], i))
		c.FillText(style, vg.Point{X: c.Max.X + 4, Y: c.Center().Y}, fit(e.name, style, nameWidth))
	}
}
