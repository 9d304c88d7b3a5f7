package report

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"pgregory.net/rapid"
)

// texts draws the panels, checks that the SVG is sound, and returns the text in it.
func texts(t rapid.TB, panels ...Panel) (found []string) {
	t.Helper()
	svg, err := Figure{Panels: panels}.SVG()
	if err != nil {
		t.Fatal(err)
	}
	if len(svg) > 400_000 {
		t.Fatalf("the SVG has %d bytes", len(svg))
	}
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return found
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.CharData:
			if s := strings.TrimSpace(string(token)); s != "" {
				found = append(found, s)
			}
		case xml.StartElement:
			if !slices.Contains([]string{"svg", "g", "path", "text", "image"}, token.Name.Local) {
				t.Fatalf("the SVG has an element %s", token.Name.Local)
			}
			for _, a := range token.Attr {
				if a.Name.Local != "href" && (strings.Contains(a.Value, "NaN") || strings.Contains(a.Value, "Inf")) {
					t.Fatalf("the SVG has %s=%.80q", a.Name.Local, a.Value)
				}
			}
		}
	}
}

func TestAnyNumbersCanBeDrawn(t *testing.T) {
	number := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{
		0, 1, 1 + 1e-15, 1 + 1e-7, -1, 5e-324, 1e-279, 1e279, -1e279, math.MaxFloat64, math.NaN(), math.Inf(1), math.Inf(-1),
	}))
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, 4).Draw(t, "n")
		list := rapid.SliceOfN(number, n, n)
		s := Series{Mark: Mark(rapid.IntRange(0, int(Guide)).Draw(t, "mark")), X: list.Draw(t, "x"), Y: list.Draw(t, "y"), Err: list.Draw(t, "err")}
		chart := Chart{X: Axis{Log: rapid.Bool().Draw(t, "log x")}, Y: Axis{Log: rapid.Bool().Draw(t, "log y")}, Series: []Series{s}}
		swarm, grid := Swarm{}, Map{Columns: 1, Cells: []Cell{{}}, Top: number.Draw(t, "top")}
		for i, y := range s.Y {
			swarm.Agents, swarm.Edges = append(swarm.Agents, [2]float64{s.X[i], y}), append(swarm.Edges, [2]int{0, i})
			grid.Cells = append(grid.Cells, Cell{Value: y})
		}
		texts(t, chart, swarm, grid)
	})
}

func TestNamesStayText(t *testing.T) {
	for _, name := range []string{"<script>", "</svg>", `a & "b" 'c'`, "$x^2$", `\frac{`, "消防 Ωж", "]]><!--"} {
		axis := Axis{Label: name, Names: []string{name}}
		panels := []Panel{
			Chart{Title: name, X: axis, Series: []Series{{Name: name, Y: []float64{1}}}},
			Map{Y: axis, Columns: 1, Cells: []Cell{{Text: name}}},
		}
		if got := slices.DeleteFunc(texts(t, panels...), func(s string) bool { return s != name }); len(got) != 7 {
			t.Errorf("%q is drawn %d times, want 7", name, len(got))
		}
		if pdf, err := (Figure{Panels: panels}).PDF(); err != nil || !bytes.HasPrefix(pdf, []byte("%PDF")) {
			t.Errorf("%q gives no PDF: %v", name, err)
		}
	}
	if got := texts(t, Chart{Title: "a\x00\nb\xff"}); got[0] != "a  b\ufffd" {
		t.Errorf("control characters give %q", got[0])
	}
	if got := texts(t, Chart{Title: "a" + strings.Repeat("-", 1e5) + "z"})[0]; len(got) > 200 || got[0] != 'a' || got[len(got)-1] != 'z' {
		t.Errorf("a long name gives %.300q", got)
	}
}

func TestTitleCountsWhatIsLeftOut(t *testing.T) {
	log := Axis{Log: true}
	for want, chart := range map[string]Chart{
		"t (2 off the scale)": {Y: log, Series: []Series{{Y: []float64{1, 0, math.NaN(), 2}}}},
		"t":                   {Y: log, Series: []Series{{Y: []float64{0, 0}}}}, // falls back to a linear axis
		"t (first 12 of 50)":  {Series: make([]Series, 50)},
	} {
		chart.Title = "t"
		if got := texts(t, chart)[0]; got != want {
			t.Errorf("the title is %q, want %q", got, want)
		}
	}
}

func TestLargePanelsStaySmall(t *testing.T) {
	const side = 300
	y, agents, cells := make([]float64, side*side), make([][2]float64, side*side), make([]Cell, side*side)
	for i := range y {
		y[i] = math.Sin(float64(i))
		agents[i], cells[i] = [2]float64{y[i], float64(i)}, Cell{Value: float64(i), Text: "F", Sensor: strconv.Itoa(i % 7)}
	}
	texts(t, Chart{Series: []Series{{Y: y}, {Mark: Points, Y: y}, {Mark: Bars, Y: y}}})
	texts(t, Swarm{Agents: agents}, Map{Columns: side, Cells: cells, Top: side * side})
}

func TestThinKeepsSpikesAndEnds(t *testing.T) {
	data := make([]datum, 100_000)
	for i := range data {
		data[i].x = float64(i)
	}
	data[777].y, data[778].y = 5, -5
	kept := thin(data)
	for _, i := range []int{0, 777, 778, len(data) - 1} {
		if !slices.Contains(kept, data[i]) {
			t.Errorf("point %d is lost", i)
		}
	}
	if len(kept) > maxPoints+2 {
		t.Errorf("%d points are kept", len(kept))
	}
}

func TestTicks(t *testing.T) {
	for want, ticks := range map[string]plot.ConstantTicks{
		"0 0.1 0.2 0.3":           linearTicks(-0.01, 0.35, false),
		"0 1":                     linearTicks(-0.1, 1.1, true),
		"−2e6 −1e6 0 1e6":         linearTicks(-2.5e6, 1.5e6, false),
		"0.5 1 2 5":               logTicks(0.4, 6),
		"1e−12 1e−9 1e−6 0.001 1": logTicks(2e-15, 3),
	} {
		var labels []string
		for _, tick := range ticks {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("the ticks are %s, want %s", got, want)
		}
	}
}

func TestShadesDarken(t *testing.T) {
	last := math.Inf(1)
	for i, c := range shades() {
		r, g, b, _ := c.RGBA()
		luma := 0.2126*float64(r) + 0.7152*float64(g) + 0.0722*float64(b)
		if luma >= last {
			t.Fatalf("shade %d is no darker than the last", i)
		}
		last = luma
	}
}

func TestCropAndOutline(t *testing.T) {
	m := Map{Columns: 3}
	for _, sensor := range "xxx" + "xaa" + "xa." {
		m.Cells = append(m.Cells, Cell{Sensor: strings.Trim(string(sensor), ".")})
	}
	m = m.Crop(image.Rect(1, 1, 9, 9))
	edges := m.sensorEdges(draw.Canvas{Rectangle: vg.Rectangle{Max: vg.Point{X: 2, Y: 2}}}, 0)
	var length vg.Length
	for _, e := range edges {
		length += e[1].X - e[0].X + e[0].Y - e[1].Y
	}
	if len(edges) != 6 || length != 8 {
		t.Errorf("an L of three cells has %d edges of length %v, want 6 and 8", len(edges), length)
	}
	if got := texts(t, m); !slices.Equal(got[:4], []string{"1", "2", "1", "2"}) {
		t.Errorf("the cropped axes read %q", got[:4])
	}
}

func TestBrokenFigureSparesTheRest(t *testing.T) {
	dir, page := t.TempDir(), Page{Output: "1 < 2"}
	page.Add("broken", "", Chart{Series: []Series{{X: []float64{}, Y: []float64{1}}}})
	page.Add("sound", "", Chart{})
	for _, err := range []error{page.Save(filepath.Join(dir, "page.html")), page.SaveFigures(dir)} {
		if err == nil || !strings.Contains(err.Error(), "cannot draw the figure broken") {
			t.Errorf("the error is %v", err)
		}
	}
	html, _ := os.ReadFile(filepath.Join(dir, "page.html"))
	if !bytes.Contains(html, []byte("1 &lt; 2")) || bytes.Count(html, []byte("<svg")) != 1 {
		t.Errorf("the page is\n%s", html)
	}
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); len(files) != 3 {
		t.Errorf("the files are %q, want the page, sound.pdf and sound.svg", files)
	}
}
