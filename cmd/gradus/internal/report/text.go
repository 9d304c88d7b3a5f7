package report

import (
	"image/color"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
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
