package table

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// warningsOf returns what slog's default logger prints while read runs.
func warningsOf(read func()) string {
	var printed strings.Builder
	log.SetOutput(&printed)
	defer log.SetOutput(os.Stderr)
	read()
	return printed.String()
}

func TestSavedFiles(t *testing.T) {
	for name, want := range map[string]string{
		"quoted-gap.csv":        "line 3: the row is empty",
		"first-missing.csv":     `line 2: column 1: "NA" is not a number`,
		"spreadsheet-error.csv": `line 2: column 1: "#NV" is not a number`,
		"header-pk.csv":         "[2 3] [0.5 1.5 2.5 3.5 4.5 5.5]",
		"header-elements.csv":   "[3] [1.5 2.5 3.5]",
		"header-accents.csv":    "[2] [0.5 1.5]",
		"numbered-header.csv":   "[3 2] [0 1 0.5 1 1.5 0]",
	} {
		var got string
		warned := warningsOf(func() {
			table, err := Read(Dir("testdata/saved"), name)
			got = fmt.Sprint(table.Shape, table.Data, err)
		})
		if !strings.Contains(got, want) || (warned != "") != (name == "numbered-header.csv") {
			t.Errorf("%s: got %s and the warning %q; want %s", name, got, warned, want)
		}
	}
}

// Wherever a missing value stands, its line is refused.
func TestNoRowIsLost(t *testing.T) {
	missing := []string{`""`, "NA", "N/A", "<NA>", "None", "null", "-", "?", "Err:502",
		"#NV", "#N/A", "#N/B", "#DIV/0!", "#WERT!", "#¡VALOR!", "#¿NOMBRE?", "#Н/Д", "#HIÁNYZIK", "#HI\xc1NYZIK", "#NOME?"}
	for _, cell := range missing {
		for _, separator := range []string{",", ";", "\t", ", "} {
			for width := 1; width <= 3; width++ {
				for at := range 3 * width {
					for _, header := range []string{"", strings.Join([]string{"a", "b", "c"}[:width], separator) + "\n"} {
						cells := slices.Repeat([]string{"2"}, 3*width)
						cells[at] = cell
						text := header
						for row := range slices.Chunk(cells, width) {
							text += strings.Join(row, separator) + "\n"
						}
						if got, err := Read(file("t.csv", text), "t.csv"); err == nil || !strings.Contains(err.Error(), "line ") {
							t.Errorf("%q: got %v, %v", text, got.Data, err)
						}
					}
				}
			}
		}
	}
	for _, text := range []string{"#NV;#NV\n1;2\n", "1;2\n####;3\n", "a,b\n1,2\n\"\",\"\"\n", "1O\n2\n", "−1,−2\n3,4\n", "a,b\nx,y\n"} {
		if got, err := Read(file("t.csv", text), "t.csv"); err == nil {
			t.Errorf("%q: got %v", text, got.Data)
		}
	}
	_, err := ReadSequences(file("s.csv", "0\t1\t#NV\n1\t1\t1\n"), "s.csv", 2, nil)
	wantError(t, err, `line 1: "#NV"`)
}

func TestOrdinaryHeadersAndComments(t *testing.T) {
	for _, header := range []string{
		"PK,y", "Na,K", "NA,EU", "true,predicted", "none,high", "% change,(km)", "°C,$", "%,y", "1st,2nd", "2019 sales,2020 sales",
		"温度,湿度", "\xcc\xe0\xf1\xf1\xe0,\xd0\xee\xf1\xf2", "MATLAB,PAR1", "Run #1,Run #2", "Item #,Price", `"Item #1, new",y`,
		"\"mass\n(kg)\",\"height; in\n(m)\"", "x,y # in km, roughly", "#X,Y", "#ID,NAME", "#x,y", "#DATA", "#TODO sort, then check", "#####", "#3,4",
		`# a 5" disk`,
	} {
		text := header + "\n1.5,2 #OK\n#note\n3,4\n"
		if got, err := Read(file("t.csv", text), "t.csv"); err != nil || !slices.Equal(got.Data, []float64{1.5, 2, 3, 4}) {
			t.Errorf("%q: got %v, %v", header, got.Data, err)
		}
	}
	if got := fmt.Sprint(ReadSequences(file("s.csv", "a,b,c\n0,1,1\n1,NA,NA\n"), "s.csv", 2, nil)); got != "[{[0 1 1] 2} {[1] 3}] <nil>" {
		t.Errorf("sequences: got %s", got)
	}
}

func TestDoubtsAreNamed(t *testing.T) {
	anyShape := func(text string) { _, _ = Read(file("t", text), "t") }
	twoRows := func(text string) { _, _ = Read(file("t", text), "t", Axis{Size: 2}, Axis{}) }
	sequences := func(text string) { _, _ = ReadSequences(file("t", text), "t", 3, nil) }
	edges := func(text string) {
		table, _ := Load(file("t", text), "t")
		_, _ = table.Edges(3)
	}
	for _, c := range []struct {
		read       func(string)
		text, want string
	}{
		{anyShape, "0\n5\n7\n", "t: line 1 " + warnNumberedRow},
		{anyShape, "n\n0\n5\n", ""},
		{twoRows, "0,1\n5,7\n", ""},
		{edges, "0,1\n0,2\n1,2\n", "t: line 1 " + warnNumberedRow},
		{edges, "0,1\n1,2\n", ""},
		{sequences, "0,1,2\n1,1,0\n", "t: line 1 " + warnNumberedRow},
		{sequences, "0,1\n1,1,0\n", ""},
		{sequences, "1,1\n,\n1,0\n", "t: line 2 " + warnEmptyRow},
		{anyShape, "x,y\n1,2\n,\n3,4\n", "t: line 3 " + warnEmptyRow},
		{anyShape, "y\n1\n\n3\n", "t: line 3 " + warnEmptyRow},
		{anyShape, "y\n1\n3\n\n", ""},
		{anyShape, "1,2\n\n3,4\n", ""},
		{twoRows, "1,2\n,\n3,4\n", ""},
	} {
		if got := warningsOf(func() { c.read(c.text) }); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%q: got the warning %q, want %q", c.text, got, c.want)
		}
	}
}

func TestForeignFormatsAreNamed(t *testing.T) {
	for name, content := range map[string]string{"g.csv": "MATLAB 5.0 MAT-file\x00\x01IM", "version4.MAT": "\x00\x00\x00\x00\x01"} {
		_, err := Read(file(name, content), name)
		wantError(t, err, "a MATLAB file, which is not read; export the table with writematrix")
		_, err = ReadSequences(file(name, content), name, 2, nil)
		wantError(t, err, "a MATLAB file")
	}
	if got, err := Read(file("ascii.mat", " 1.5e+00 2.0e+00\n"), "ascii.mat"); err != nil || !slices.Equal(got.Data, []float64{1.5, 2}) {
		t.Errorf("text from save -ascii: got %v, %v", got.Data, err)
	}
}

func TestOneNumberStandsForEveryEntry(t *testing.T) {
	if got, err := ReadPoint("-0.5", "x", 3); err != nil || !slices.Equal(got, []float64{-0.5, -0.5, -0.5}) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err := ReadPoint(saved(t, `{"x": [1]}`), "x", 3) // This is the result of another problem.
	wantError(t, err, "gives one number; want 3")
	_, _, err = ReadRounded("1", "gradient", 3)
	wantError(t, err, "gives one number; want 3")
}

func TestRoundingFollowsTheText(t *testing.T) {
	for arg, want := range map[string]string{
		"1234.5,0.5": "[0.05 0.05]", "1234.5,0.00012345": "[0.05 5e-09]", "12.500,0.000": "[0.0005 0.0005]",
		"1.00e3,1.25e-2": "[5 5e-05]", "31416,-2": "[0.5 0.5]", "2,-10": "[]", "0.0,0.0": "[]",
		saved(t, ",g1\n0,\"0,125\"\n1,\"0,5\"\n"): "[0.0005 0.0005]", saved(t, "[0.125, 0.5]"): "[0.0005 0.0005]",
		saved(t, `{"gradient": [0.125, 0.5]}`): "[]", saved(t, npy("|u1", "(2,)", "\xff\x02")): "[]",
	} {
		if _, rounding, err := ReadRounded(arg, "gradient", 2); err != nil || fmt.Sprintf("%.1g", rounding) != want {
			t.Errorf("%s: got %v, %v; want %s", arg, rounding, err, want)
		}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		format, precision := "gef"[rng.IntN(3)], 3+rng.IntN(10)
		exact, cells := make([]float64, 3), make([]string, 3)
		for i := range exact {
			exact[i] = (1 + rng.Float64()*9) * math.Pow10(rng.IntN(7)-3)
			cells[i] = strconv.FormatFloat(exact[i], format, precision, 64)
		}
		values, rounding, err := ReadRounded(strings.Join(cells, ","), "", 3)
		for i := range rounding {
			if math.Abs(values[i]-exact[i]) > rounding[i]+1e-15*exact[i] {
				t.Errorf("%v is written %s, past the rounding %g", exact[i], cells[i], rounding[i])
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
