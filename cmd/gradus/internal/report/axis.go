package report

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// An Axis is one direction of a chart.
type Axis struct {
	Label string
	Log   bool     // linear all the same if no value is positive
	Names []string // if not nil, the values are indices into it
}

// A span gathers the values along an axis.
type span struct {
	Axis
	lo, hi     float64
	fractional bool // whether ticks between the integers mean anything
}

func newSpan(a Axis) *span { return &span{Axis: a, lo: math.Inf(1), hi: math.Inf(-1)} }

// holds reports whether v has a place on the axis. Past the bounds, margins would overflow.
func (s *span) holds(v float64) bool { return math.Abs(v) < 1e280 && (!s.Log || v > 1e-280) }

func (s *span) include(values ...float64) {
	for _, v := range values {
		if s.holds(v) {
			s.lo, s.hi = min(s.lo, v), max(s.hi, v)
			s.fractional = s.fractional || v != math.Trunc(v)
		}
	}
}

// limits returns the ends of the axis, which are apart and leave a margin.
func (s *span) limits() (lo, hi float64) {
	switch {
	case s.Names != nil:
		return -0.6, float64(len(s.Names)) - 0.4
	case s.lo > s.hi:
		return 0.1, 1
	case s.Log:
		room := max(math.Pow(s.hi, 0.04)/math.Pow(s.lo, 0.04), math.Sqrt(6*s.lo/s.hi), 1.1)
		return s.lo / room, s.hi * room
	}
	room := 0.04 * (s.hi - s.lo)
	if size := max(-s.lo, s.hi); size < 1e-280 {
		room = 1
	} else if room < 1e-9*size { // constant, to the digits that a label can show
		room = 0.1 * size
	}
	return s.lo - room, s.hi + room
}

// place returns the coordinate of v. (plot.LogScale would leave a gap above the plot.)
func (s *span) place(v float64) float64 {
	if s.Log {
		return math.Log10(max(v, math.SmallestNonzeroFloat64))
	}
	return v
}

// apply sets up a plot's axis, whose length is about room.
func (s *span) apply(a *plot.Axis, room vg.Length) {
	a.Label.Text = fit(s.Label, a.Label.TextStyle, room)
	a.Min, a.Max = s.limits()
	switch {
	case s.Names != nil:
		a.Tick.Marker = namedTicks(a, s.Names, room)
	case s.Log:
		a.Tick.Marker, a.Min, a.Max = logTicks(a.Min, a.Max), s.place(a.Min), s.place(a.Max)
	default:
		a.Tick.Marker = linearTicks(a.Min, a.Max, !s.fractional)
	}
}

// linearTicks marks multiples of 1, 2 or 5 times a power of ten.
func linearTicks(lo, hi float64, whole bool) (ticks plot.ConstantTicks) {
	step := math.Pow(10, math.Floor(math.Log10((hi-lo)/6)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (hi-lo)/step > 6 {
			step *= factor
		}
	}
	if whole {
		step = max(step, 1)
	}
	for k := math.Ceil(lo / step); k*step <= hi; k++ {
		ticks = append(ticks, plot.Tick{Value: k * step, Label: number(k * step)})
	}
	return ticks
}

// logTicks marks some powers of ten or, within two decades, their multiples by 1, 2 and 5.
func logTicks(lo, hi float64) (ticks plot.ConstantTicks) {
	first, last := int(math.Floor(math.Log10(lo))), int(math.Ceil(math.Log10(hi)))
	factors, stride := []float64{1}, (last-first)/8+1
	if hi <= 100*lo {
		factors = []float64{1, 2, 5}
	}
	for power := first; power <= last; power++ {
		for _, factor := range factors {
			if v := factor * math.Pow10(power); power%stride == 0 && lo <= v && v <= hi {
				ticks = append(ticks, plot.Tick{Value: math.Log10(v), Label: number(v)})
			}
		}
	}
	return ticks
}

// maxNames is the most names on an axis.
const maxNames = 20

// namedTicks marks the names, or some if they are many. It slants those that would collide.
func namedTicks(a *plot.Axis, names []string, room vg.Length) (ticks plot.ConstantTicks) {
	stride, across, width := len(names)/maxNames+1, a.Tick.Label.XAlign == text.XCenter, vg.Length(100)
	if !across {
		a.Scale, width = plot.InvertedScale{Normalizer: plot.LinearScale{}}, 170 // read from the top
	}
	for i := 0; i < len(names); i += stride {
		label := fit(names[i], a.Tick.Label, width)
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: cmp.Or(label, " ")}) // an empty label is a minor tick
		if across && a.Tick.Label.Width(label) > room*vg.Length(stride)/vg.Length(len(names)+1) {
			a.Tick.Label.Rotation, a.Tick.Label.XAlign, a.Tick.Label.YAlign = math.Pi/5, text.XRight, text.YCenter
		}
	}
	return ticks
}

// number formats a tick, without the rounding error of its making.
func number(v float64) string {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 12, 64), 64)
	if v == 0 {
		return "0"
	}
	format := byte('g')
	if math.Abs(v) < 1e-3 {
		format = 'e'
	}
	return tidy.Replace(strconv.FormatFloat(v, format, -1, 64))
}

var tidy = strings.NewReplacer("e+0", "e", "e+", "e", "e-0", "e−", "-", "−")

// newPlot returns an empty plot in the report's type.
func newPlot(title string, room vg.Length) *plot.Plot {
	p := plot.New()
	p.Title.TextStyle.Font, p.Title.Padding = lettering(10.5).Font, 5
	p.Title.Text = fit(title, p.Title.TextStyle, room)
	p.BackgroundColor = nil
	for _, a := range []*plot.Axis{&p.X, &p.Y} {
		a.Label.TextStyle.Font, a.Tick.Label.Font = lettering(9.5).Font, lettering(8.5).Font
		a.Padding, a.Tick.Length, a.Label.Padding = 0, 3, 3
	}
	return p
}
