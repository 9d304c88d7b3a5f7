package scenario_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/scenario"
)

var corpus = flag.Bool("corpus", false, "diagnose every mistake in every form, and many more perturbed gradients")

// A planted is a mistake that a script in testdata/mistakes makes in its gradient when its variable mistake holds the name.
// A comment "name=kind" marks the line of the objective that the mistake is about.
type planted struct {
	file, name string
	kind       gradcheck.Kind
	line       int
}

func plantedIn(t *testing.T, set string) (all []planted) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join("testdata", "mistakes", set, "*.star"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts in %s: %v", set, err)
	}
	mark := regexp.MustCompile(`(\w+)=([a-z-]+)`)
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for k, line := range strings.Split(string(text), "\n") {
			_, comment, _ := strings.Cut(line, "#")
			for _, m := range mark.FindAllStringSubmatch(comment, -1) {
				all = append(all, planted{file, m[1], gradcheck.Kind(m[2]), k + 1})
			}
		}
	}
	return all
}

// withMistake returns a script on the seed's data, and its own gradient at its start.
func withMistake(t *testing.T, file, name string, seed uint64) (*scenario.Script, []float64) {
	t.Helper()
	loaded, err := scenario.LoadSeeded(file, seed, fmt.Sprintf("mistake=%q", name))
	if err != nil {
		t.Fatal(err)
	}
	s := loaded.Script
	gradient := make([]float64, len(s.Start))
	f, err := s.Func(route.Analytic, s.Start, seed)
	if err == nil {
		_, err = f(gradient, s.Start)
	}
	if err != nil {
		t.Fatal(file, err)
	}
	return s, gradient
}

// verdictOn returns the report on a claim or, if that is nil, on the script's own gradient.
func verdictOn(t *testing.T, s *scenario.Script, claimed []float64) *gradcheck.Report {
	t.Helper()
	if claimed != nil {
		s.Gradient = nil
	}
	table, err := s.CheckAll(t.Context(), s.Start, &gradcheck.Request{Claimed: claimed})
	if err != nil {
		t.Fatal(err)
	}
	return table.Stages[1].Report
}

func roundTo(digits int, v []float64) []float64 {
	for i := range v {
		v[i], _ = strconv.ParseFloat(strconv.FormatFloat(v[i], 'g', digits, 64), 64)
	}
	return v
}

// forms are the ways in which a claim is handed in.
var forms = []struct {
	name string
	of   func(gradient []float64) []float64
}{
	{"function", func([]float64) []float64 { return nil }},
	{"vector", func(g []float64) []float64 { return g }},
	{"six digits", func(g []float64) []float64 { return roundTo(6, g) }},
	{"four digits", func(g []float64) []float64 { return roundTo(4, g) }},
	{"times ln 2", func(g []float64) []float64 { return floats.ScaleTo(g, math.Ln2, g) }},
}

func TestMistakesGetTheirKindAndLine(t *testing.T) {
	var allCases, allFirst int
	for _, set := range []string{"tuned", "fresh"} {
		t.Run(set, func(t *testing.T) {
			var cases, first, listed int
			for k, p := range plantedIn(t, set) {
				for f, form := range forms {
					if !*corpus && (k%4 > 0 || f != k%len(forms)) {
						continue
					}
					s, gradient := withMistake(t, p.file, p.name, uint64(1+f))
					r := verdictOn(t, s, form.of(gradient))
					right := func(candidate []gradcheck.Mistake) bool {
						return !slices.ContainsFunc(candidate, func(m gradcheck.Mistake) bool { return m.Kind != p.kind || m.Line != p.line })
					}
					isListed := r.Explanation != nil && slices.ContainsFunc(r.Explanation.Candidates, right)
					if cases++; isListed {
						listed++
					}
					if isListed && r.Diagnosis.Kind == p.kind && right(r.Explanation.Candidates[0]) {
						first++
					} else {
						t.Logf("%s, %s, as a %s: want %s at line %d (listed: %v), got %s: %s [%s]",
							filepath.Base(p.file), p.name, form.name, p.kind, p.line, isListed, r.Diagnosis.Kind, r.Summary(), r.Note)
					}
				}
			}
			t.Logf("of %d wrong gradients, %d get the right kind and line, and %d have it among the candidates", cases, first, listed)
			allCases, allFirst = allCases+cases, allFirst+first
		})
	}
	if 10*allFirst < 9*allCases {
		t.Errorf("%d of %d is under 90%%", allFirst, allCases)
	}
}

// perturbations spoil a gradient in ways that no step of a derivation would.
var perturbations = []func(g []float64, size float64, rng *rand.Rand){
	func(g []float64, size float64, rng *rand.Rand) { // noise in proportion
		for i := range g {
			g[i] *= 1 + size*rng.NormFloat64()
		}
	},
	func(g []float64, size float64, rng *rand.Rand) { // noise of one size
		for i, scale := 0, floats.Norm(g, 2); i < len(g); i++ {
			g[i] += size * scale * rng.NormFloat64()
		}
	},
	func(g []float64, size float64, rng *rand.Rand) { g[rng.IntN(len(g))] += size * floats.Norm(g, 2) },
	func(g []float64, size float64, rng *rand.Rand) {
		g[0], g[1] = g[0]*(1+size), g[1]*(1-size*rng.Float64())
	},
}

func TestPerturbedGradientsGetNoStory(t *testing.T) {
	scripts := slices.CompactFunc(append(plantedIn(t, "tuned"), plantedIn(t, "fresh")...), func(a, b planted) bool { return a.file == b.file })
	rng, repeats := rand.New(rand.NewPCG(1, 2)), 1
	if *corpus {
		repeats = 12
	}
	var cases, stories int
	for k, p := range scripts {
		if !*corpus && k%12 > 0 {
			continue
		}
		if s, _ := withMistake(t, p.file, "", 1); verdictOn(t, s, nil).Verdict != gradcheck.Pass {
			t.Errorf("%s: the gradient with no mistake does not pass", p.file)
		}
		for n := range repeats {
			s, gradient := withMistake(t, p.file, "", uint64(1+n))
			perturbations[(n+k)%len(perturbations)](gradient, math.Pow(10, -2.5*rng.Float64()), rng)
			r := verdictOn(t, s, roundTo([]int{17, 6, 3}[n%3], gradient))
			if cases++; r.Explanation != nil {
				stories++
				t.Logf("%s, case %d: %s", p.file, n, r.Summary())
			}
		}
	}
	if t.Logf("of %d perturbed gradients, %d get a story", cases, stories); 100*stories >= cases {
		t.Errorf("that is not under 1%%")
	}
}

func TestAPriceTakerAmongManyPlayers(t *testing.T) {
	const script = `players = [1] * 300
start = uniform(300)
def costs(x):
    price = 20 * exp(-sum(x) / 300)
    return x**2 - price * x
def gradient(x):
    return 2 * x - 20 * exp(-sum(x) / 300)
`
	file := filepath.Join(t.TempDir(), "market.star")
	if err := os.WriteFile(file, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	r := verdictOn(t, mustLoad(t, file).Script, nil)
	if r.Diagnosis.Kind != gradcheck.HeldConstant || r.Explanation.Candidates[0][0].Line != 4 {
		t.Error(r)
	}
}
