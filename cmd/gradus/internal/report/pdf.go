package report

import (
	"image"

	xfont "golang.org/x/image/font"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgpdf"
)

// A pdfCanvas mends two faults of vgpdf.
type pdfCanvas struct{ *vgpdf.Canvas }

// DrawImage mirrors the image, which vgpdf would draw upside down.
func (c pdfCanvas) DrawImage(r vg.Rectangle, img image.Image) {
	c.Push()
	defer c.Pop()
	c.Translate(vg.Point{Y: r.Min.Y + r.Max.Y})
	c.Scale(1, -1)
	c.Canvas.DrawImage(r, img)
}

// FillString draws text as shapes, because the text of vgpdf is not Unicode.
func (c pdfCanvas) FillString(face font.Face, at vg.Point, s string) {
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
