package script

import (
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
)

var generated = flag.String("generated", "testdata/numpy_generated.tsv", "the output of testdata/numpy_generated.py to compare with")

// These match the refusals that docs/scripts.md gives for expressions that NumPy accepts.
var (
	alwaysRefused = regexp.MustCompile(strings.Join([]string{
		// Forms that scripts do not have.
		`axis: got tuple`, `is only for vectors`, `not that of a matrix`, `linspace: (start|stop)`, `arange: the step`,
		`two integers need fixed values`, `each array in the tuple xs`, `Broadcast: shape \(1, `,
		// Mistakes that NumPy lets pass, most of them where the result is empty.
		`(divided|division|modulo) by zero`, `no element to choose`, `a mask of shape \(0`, `is outside an axis`, `diff: shape .* has no axis`,
		// Plain lists.
		`Python tests the rows`, `could repeat or scale`, `bool [<>] \w+ not implemented|[<>] bool not implemented`,
	}, "|"))
	needsFixed = regexp.MustCompile(`depends on the variables|is not a whole number from 0`)
)

// Each expression runs on fixed arrays, and again on arrays that depend on a variable.
func TestAgainstGeneratedNumPy(t *testing.T) {
	text, err := os.ReadFile(*generated)
	if err != nil {
		t.Fatal(err)
	}
	var arrays [][2]string // name and source
	total, compared := 0, 0
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if name, source, _ := strings.Cut(fields[0], " = "); len(fields) == 1 {
			arrays = append(arrays, [2]string{name, source})
			continue
		}
		source, mustAccept, want := fields[0], fields[1] == "must", parseOutcome(t, fields[2:])
		for _, varying := range []bool{false, true} {
			total++
			got, err := outcomeOf(program(arrays, source, varying))
			switch {
			case err == nil:
				if compared++; !got.matches(want) {
					t.Errorf("%s (varying: %t): got %v, want %v", source, varying, got, want)
				}
			case mustAccept && !alwaysRefused.MatchString(err.Error()) && (!varying || !needsFixed.MatchString(err.Error())):
				t.Errorf("%s (varying: %t): %v", source, varying, err)
			}
		}
	}
	t.Logf("compared %d of %d", compared, total)
	if compared <= total*3/4 {
		t.Errorf("only %d of %d runs were not refused", compared, total)
	}
}

// program defines f(x) as the expression, after the arrays that it uses.
func program(arrays [][2]string, expression string, varying bool) string {
	var text strings.Builder
	text.WriteString("def f(x):\n")
	for _, array := range arrays {
		if name := array[0]; strings.Contains(expression, name) {
			fmt.Fprintf(&text, "  %s = %s\n", name, array[1])
			if varying {
				fmt.Fprintf(&text, "  %s = where(x, %[1]s, %[1]s)\n", name)
			}
		}
	}
	return text.String() + "  return " + expression
}

type outcome struct {
	kind  kind
	shape graph.Shape
	data  []float64
}

func parseOutcome(t *testing.T, fields []string) (o outcome) {
	t.Helper()
	parse := func(word string) float64 {
		v, err := strconv.ParseFloat(word, 64)
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	o.kind = map[string]kind{"f": floating, "i": integer, "b": boolean}[fields[0]]
	for word := range strings.FieldsSeq(fields[1]) {
		o.shape = append(o.shape, int(parse(word)))
	}
	for word := range strings.FieldsSeq(fields[2]) {
		o.data = append(o.data, parse(word))
	}
	return o
}

func (o outcome) matches(want outcome) bool {
	return o.kind == want.kind && slices.Equal(o.shape, want.shape) && slices.EqualFunc(o.data, want.data, func(got, want float64) bool {
		const digits, roundoff = 1e-11, 1e-15 // the file has 13 digits, and NumPy's own sums cancel
		return got == want || math.IsNaN(got) && math.IsNaN(want) || math.Abs(got-want) <= digits*math.Abs(want)+roundoff && !math.IsInf(want, 0)
	})
}

// outcomeOf returns f(1), even if it is not finite.
func outcomeOf(text string) (outcome, error) {
	s, err := Run(Source{File: "f.star", Text: text, Output: io.Discard})
	if err != nil {
		return outcome{}, err
	}
	x := graph.Var("x")
	var y *tensor
	if err := s.run(func() error {
		result, err := starlark.Call(s.thread, s.globals["f"], starlark.Tuple{s.symbolic(x)}, nil)
		if err == nil {
			y, err = s.asTensor(result)
		}
		return err
	}); err != nil {
		return outcome{}, err
	}
	if !y.varies {
		return outcome{y.kind, y.shape, y.data}, nil
	}
	compiled, err := graph.Compile([]*graph.Expr{x}, []*graph.Expr{y.graph()})
	if err != nil {
		return outcome{}, err
	}
	out, err := compiled.Run([]float64{1})
	if out == nil {
		return outcome{}, err
	}
	return outcome{y.kind, y.shape, out[0]}, nil
}
