package table

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

var positions = []Axis{{Name: "agent"}, {Name: "coordinate", Size: 2, Columns: []string{"x", "y"}}}

func TestSpellingsOfOneTable(t *testing.T) {
	const plain = "0.5,-2\n1000,0.25\n3,4\n"
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String("x,y\r\n" + plain)
	for name, text := range map[string]string{
		"plain":             plain,
		"byte-order mark":   "\ufeff" + plain,
		"UTF-16":            utf16,
		"Windows":           "0.5,-2\r\n1000,0.25\r\n3,4",
		"old Mac":           "0.5,-2\r1000,0.25\r3,4\r",
		"blanks":            "\n 0.5 ,\t-2 \n,\n\n1E3, .25,\n  \n+3,4.\n",
		"unknown header":    "East (km),North (km)\n" + plain,
		"other order":       " Y , X \n-2,0.5\n0.25,1000\n4,3\n",
		"notes":             "place,y,x,note\nmill,-2,0.5,checked\nford,0.25,1000,\n7,4,3,2\n",
		"quoted":            "\"x\",\"y\"\n\"0.5\", \"-2\"\n1000,0.25\n3,4\n",
		"pandas":            ",0,1\n0,0.5,-2\n1,1000,0.25\n2,3,4\n",
		"pandas, named":     "id,y,x\n0,-2,0.5\n1,0.25,1000\n2,4,3\n",
		"pandas, tabs":      "\tx\ty\n0\t0.5\t-2\n1\t1000\t0.25\n2\t3\t4\n",
		"R":                 "\"\",\"V1\",\"V2\"\n\"1\",0.5,-2\n\"2\",1000,0.25\n\"3\",3,4\n",
		"decimal commas":    "sep=;\nx;y\n0,5;-2\n1000;0,25\n3;4\n",
		"savetxt":           "# made today, by a script\n5.0e-01 -2.0e+00\n1.0e+03   2.5e-01 # far\n3 4\n",
		"savetxt's header":  "# y x\n-2 0.5\n0.25 1000\n4 3\n",
		"the same, commas":  "# y, x\n-2,0.5\n0.25,1000\n4,3\n",
		"tabs, with commas": "0,5\t-2\n1000\t0,25\n3\t4\n",
	} {
		got, err := Read(file("T.CSV", text), "T.CSV", positions...)
		if err != nil || !slices.Equal(got.Data, []float64{0.5, -2, 1000, 0.25, 3, 4}) {
			t.Errorf("%s: got %v, %v", name, got.Data, err)
		}
	}
}

func TestTextRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "holds no numbers",
		"x,y\nnone,2\n1,2\n":      `line 2: column 1: "none" is not a number`,
		"a,b,c\nlost,1,2\n":       `"lost" is not a number`,
		"x,y\n":                   "holds no numbers",
		"1,2\n\n3\n":              "line 3: the row's length is 1, but that of line 1 is 2",
		"Homes\nx,y\n1,2\n":       "start a title or note with #",
		"1,O.5\n3,4\n":            `line 1: column 2: "O.5" is not a number`,
		"NA,NA\n3,4\n":            `"NA" is not a number`,
		"1,2\n#N/A,4\n":           `"#N/A" is not a number`,
		"1,2\n,4\n":               "line 2: column 1: the cell is empty",
		"1,234;2\n":               "decimals or thousands",
		"0,5;1.234\n":             "decimal comma",
		"1,1e999\n":               "too large",
		"1,\"2\n":                 "quotation mark",
		"1\x00,\x002\x00":         "not text in UTF-8",
		"0,1\n2.5,3.5\n":          "header=False",
		",x,y\n1,1,2\n0,3,4\n":    "index=False",
		"y,height\n1,2\n":         "name them x, y",
		"1,2,3\n4,5,6\n":          "shape (2, 3); want (any, 2), in the order [agent][coordinate], with the columns x, y; it may be transposed",
		"x,y,z\n1,2,3\n":          "shape (1, 3)",
		"x,y\n1,2\nx,y\n3,4\n":    `line 3: column 1: "x" is not a number`,
		"x,y\n1,2\nTotal,2\n":     `"Total" is not a number`,
		"0,5 1,5\n2,5 3,5\n":      "not one number",
		"x,y\n0,5,1,5\n2,5,3,5\n": "decimal points",
	} {
		_, err := Read(file("t.csv", text), "t.csv", positions...)
		wantError(t, err, want)
	}
}

func TestExpectedSizeTellsColumnNumbersFromData(t *testing.T) {
	for _, c := range []struct {
		text string
		axes []Axis
		want string
	}{
		{"0,1\n0.5,0.5\n", []Axis{{Size: 2}, {}}, "[2 2] [0 1 0.5 0.5]"},
		{"0,1\n0.5,0.5\n", []Axis{{Size: 1}, {}}, "[1 2] [0.5 0.5]"},
		{"0\n0.5\n0.5\n", []Axis{{Size: 3}}, "[3] [0 0.5 0.5]"},
		{"0\n0.5\n0.5\n", []Axis{{Size: 2}}, "[2] [0.5 0.5]"},
		{"first state\n1\n0\n", nil, "[2] [1 0]"},
		{"True,FALSE\n", nil, "[2] [1 0]"},
	} {
		got, err := Read(file("t.csv", c.text), "t.csv", c.axes...)
		if err != nil || fmt.Sprint(got.Shape, got.Data) != c.want {
			t.Errorf("%q as %v: got %v, %v; want %s", c.text, c.axes, got, err, c.want)
		}
	}
}

func transitionsOf(text string) (string, error) {
	t, err := Load(file("t.csv", text), "t.csv")
	if err != nil {
		return "", err
	}
	entries := ""
	actions, err := t.Transitions(2, func(s, a, next int, p float64) { entries += fmt.Sprintln(s, a, next, p) })
	return fmt.Sprint(entries, actions), err
}

func TestSparseTransitions(t *testing.T) {
	for _, text := range []string{
		"0,2,1,0.5\n1,0,0,1\n1,0,1,0\n",
		"0,1,2,3\n0,2,1,0.5\n1,0,0,1\n",
		"Action,State,Next State,Prob.\n2,0,1,0.5\n0,1,0,1\n",
		",s,s',a,p\n0,0,1,2,0.5\n1,1,0,0,1\n",
		"# probability state action next\n0.5 0 2 1\n1.0 1.0 0.0 0.0\n",
	} {
		if got, err := transitionsOf(text); err != nil || got != "0 2 1 0.5\n1 0 0 1\n3" {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"s,a,next,p\n1,1,2,1\n":   "line 2: next state 2 is out of range: numbering starts at 0 and ends at 1",
		"0.5,0.5,0,0\n":           "state 0.5 is not a whole number",
		"0.5,0.5\n0.5,0.5\n":      "[action][state][next]",
		"a,s,other,p\n0,0,0,1\n":  "order of the columns unclear",
		"0,nan,0,1\n0,0,0,0.5\n":  "action NaN",
		"0,1e30,0,1\n0,0,0,0.5\n": "out of range",
	} {
		_, err := transitionsOf(text)
		wantError(t, err, want)
	}
}

func TestEdges(t *testing.T) {
	for text, want := range map[string]string{
		"0 1\n1 2\n":           "[[0 1] [1 2]] <nil>",
		"Target,Source\n1,0\n": "[[0 1]] <nil>",
		"0,1\n\n2,2\n":         "[] line 3: the edge joins agent 2 to itself; remove the self-loop",
		"1,3\n":                "[] line 1: agent 3 is out of range: numbering starts at 0 and ends at 2",
	} {
		table, err := Load(file("e.txt", text), "e.txt")
		if got := fmt.Sprint(table.Edges(3)); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestSequences(t *testing.T) {
	letters, digits := []string{".", "A", "B"}, []string{".", "2", "5"}
	for _, c := range []struct {
		text  string
		names []string
		want  string
	}{
		{"0,1,2\n2\n", nil, ""},
		{"2\n\n0 1 2\n", nil, "[[2] [0 1 2]]"},
		{"o1;o2;o3\r\n0;1;2\r\n2;;\r\n", nil, ""},
		{",0,1,2\n0,0,1.0,2.0\n1,2,,\n", nil, ""},
		{"0,1,2,3,4\n0,1,2,nan,nan\n2,-1,-1,-1,-1\n", nil, ""},
		{"Run,first,second,third\nmonday,0,1,2\ntuesday,2\n", nil, ""},
		{"0,1,2\n2\n", letters, ""},
		{".,A,b\nB\n", letters, ""},
		{"A,B\n0,A\n", letters, "[[1 2] [0 1]]"},
		{"0,1,2\n2\n", digits, ""},
		{"0,2.0,5\n5\n", digits, ""},
		{".,2\n", digits, "[[0 1]]"},
		{"# names\n0,2\n", digits, "[[0 1]]"},
		{"# Numbers\n0,2\n", digits, "[[0 2]]"},
		{"#,.\n", []string{".", "#", "A"}, "[[1 0]]"},
	} {
		sequences, err := ReadSequences(file("s.csv", c.text), "s.csv", 3, c.names)
		var got [][]int
		for _, s := range sequences {
			got = append(got, s.Symbols)
		}
		if c.want == "" {
			c.want = "[[0 1 2] [2]]"
		}
		if err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%q: got %v, %v; want %s", c.text, got, err, c.want)
		}
	}
	for text, want := range map[string]string{
		"0,2\n":                   `"# names" or "# numbers"`,
		"0,1\n0,7\n":              "line 2: symbol 7 is out of range",
		"0,1,2,3\n0,1\n":          "line 1: symbol 3 is out of range",
		"Z\n0,1\n":                `"Z" is none of`,
		"0,,1\n":                  "observation 2 is empty",
		"id,time,symbol\n0,0,1\n": `the column "time"`,
		"# nothing\n":             "no sequences",
	} {
		_, err := ReadSequences(file("s.csv", text), "s.csv", 3, digits)
		wantError(t, err, want)
	}
	if got := fmt.Sprint(ReadSequences(Dir("testdata"), "arrays.npz:padded", 3, nil)); got != "[{[0 1 2] 1} {[2] 2}] <nil>" {
		t.Errorf("padded array: got %s", got)
	}
}
