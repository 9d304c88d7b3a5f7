package report

import (
	"image/color"
	"strings"
	"unicode"

	xfont "golang.org/x/image/font"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgpdf"
)

var ink = color.Gray{Y: 0x1a}

// lettering returns the style of centred text. Its handler is the plain one, so $x$ is not LaTeX.
func lettering(size vg.Length) text.Style {
	return text.Style{
		Color: ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		XAlign: text.XCenter, YAlign: text.YCenter, Handler: plot.DefaultTextHandler,
	}
}

// fit returns s as one line that XML can hold, without its middle if it is wider than room.
func fit(s string, style text.Style, room vg.Length) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, s))
	s = string(runes)
	for keep := min(len(runes)/2, 100); keep > 0 && style.Width(s) > room; keep-- {
		s = string(runes[:keep]) + "…" + string(runes[len(runes)-keep+1:])
	}
	return s
}

// outlined is a PDF canvas that draws text as shapes, because the text of vgpdf is not Unicode.
type outlined struct{ *vgpdf.Canvas }

func (c outlined) FillString(face font.Face, at vg.Point, s string) {
	var path vg.Path
	var buffer sfnt.Buffer
	em := fixed.I(int(face.Face.UnitsPerEm()))
	unit := face.Font.Size / vg.Length(em)
	point := func(p fixed.Point26_6) vg.Point {
		return at.Add(vg.Point{X: vg.Length(p.X), Y: -vg.Length(p.Y)}.Scale(unit))
	}
	for _, r := range s {
		// A character that the font lacks becomes its empty box.
		glyph, _ := face.Face.GlyphIndex(&buffer, r)
		advance, _ := face.Face.GlyphAdvance(&buffer, glyph, em, xfont.HintingNone)
		segments, _ := face.Face.LoadGlyph(&buffer, glyph, em, nil)
		var pen vg.Point
		for _, segment := range segments {
			to := point(segment.Args[0])
			switch segment.Op {
			case sfnt.SegmentOpMoveTo:
				path.Move(to)
			case sfnt.SegmentOpQuadTo: // PDF has only cubics
				control := to.Scale(2)
				to = point(segment.Args[1])
				path.CubeTo(control.Add(pen).Scale(1.0/3), control.Add(to).Scale(1.0/3), to)
			default: // TrueType has no cubics
				path.Line(to)
			}
			pen = to
		}
		at.X += vg.Length(advance) * unit
	}
	if len(path) > 0 {
		c.Fill(path)
	}
}
