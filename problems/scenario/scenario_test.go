package scenario_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
	"github.com/gradus-go/gradus/problems/scenario"
)

const gridText = `kind: incentive
temperature: 1e-3
observations: 4
grid:
  map: |
    S.A
    #.F
  sinks: [A]
  sensors: |
    .11
    ..2
  detection: 0.9
types:
  - {name: bold, prior: 0.25, discount: 0.9, slip: 0.1, rewards: {A: 1, default: -0.5}}
  - {name: shy, prior: 0.75, discount: 0.8, slip: 0.1, rewards: {A: 1, F: -2}}
payments:
  - {cell: [0, 2], action: west, start: 1, max: 3}
cost: {l1: 0.05}
`

const tabularText = `kind: incentive
temperature: 0.5
observations: 3
types:
  - name: only
    discount: 0.5
    initial: [1, 0]
    transitions:
      - [[0.25, 0.75], [0, 1]]
      - [[1, 0],
         [0.5, 0.5]]
    rewards: [[1, 2], [3, 4]]
    emissions: [[1, 0, 0], [0, 0.5, 0.5]]
payments:
  - {state: 1, action: all}
`

// write puts each name's content in a new folder, and returns the first's path.
func write(t *testing.T, namesAndContents ...string) string {
	t.Helper()
	folder := t.TempDir()
	for file := range slices.Chunk(namesAndContents, 2) {
		if err := os.WriteFile(filepath.Join(folder, file[0]), []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(folder, namesAndContents[0])
}

func mustLoad(t *testing.T, name string, overrides ...string) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Load(name, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestGridScenario(t *testing.T) {
	s := mustLoad(t, write(t, "small.yaml", gridText))
	p, shy := s.Incentive, s.Incentive.Followers[1]
	wantEqual(t, "settings", []any{s.Name, p.Temperature, p.PolicyTemperature, p.Observations, p.Samples, p.Cost},
		[]any{"small", 0.001, 0.001, 4, 0, incentive.Cost{L1: 0.05}})
	wantEqual(t, "payments", p.Payments, []incentive.Payment{{State: 2, Action: 2, Start: 1, Max: 3}})
	wantEqual(t, "type", []any{shy.Name, shy.Prior, shy.Discount}, []any{"shy", 0.75, 0.8})
	wantEqual(t, "rewards", []float64{shy.Rewards.At(5, 0), shy.Rewards.At(1, 0), p.Followers[0].Rewards.At(5, 0)}, []float64{-2, 0, -0.5})
	wantEqual(t, "grid", []any{s.Grid.IsSink(2), s.Grid.IsWall(3), s.Grid.Symbol(5)}, []any{true, true, 2})
}

func TestTabularScenario(t *testing.T) {
	s := mustLoad(t, write(t, "s.yaml", tabularText))
	f := s.Incentive.Followers[0]
	wantEqual(t, "grid", s.Grid, (*mdp.Grid)(nil))
	wantEqual(t, "transitions", fmt.Sprint(f.Transitions), "[{0 0 0 0.25} {0 0 1 0.75} {0 1 0 1} {1 0 1 1} {1 1 0 0.5} {1 1 1 0.5}]")
	wantEqual(t, "tables", []float64{f.Prior, f.Rewards.At(1, 0), f.Emissions.At(1, 2)}, []float64{1, 3, 0.5})
	wantEqual(t, "payments", s.Incentive.Payments, []incentive.Payment{{State: 1, Max: math.Inf(1)}, {State: 1, Action: 1, Max: math.Inf(1)}})
}

func TestTablesInFiles(t *testing.T) {
	path := write(t, "s.yaml", tabularText,
		"start.csv", "p\n1\n0\n", "r.txt", "1 2\n3 4\n",
		"moves.csv", "action,state,next,p\n0,0,1,0.5\n0,0,0,0.25\n0,0,1,0.25\n0,1,1,1\n1,0,0,1\n1,1,0,0.5\n1,1,1,0.5\n")
	absolute := write(t, "e.csv", "1;0;0\n0;0,5;0,5\n")
	fromFiles := mustLoad(t, path, "types.0.initial=start.csv", "types.0.transitions=moves.csv", "types.0.emissions="+absolute,
		"types.0.rewards=../"+filepath.Base(filepath.Dir(path))+"/r.txt")
	wantEqual(t, "followers", fromFiles.Incentive.Followers, mustLoad(t, path).Incentive.Followers)
}

func TestSpellingsOfOneScenario(t *testing.T) {
	var tree any
	if err := yaml.Unmarshal([]byte(gridText), &tree); err != nil {
		t.Fatal(err)
	}
	compact, _ := json.Marshal(tree)
	indented, _ := json.MarshalIndent(tree, "", "\t")
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(gridText) }
	want := mustLoad(t, write(t, "s.yaml", gridText))
	for name, text := range map[string]string{
		"JSON":           string(compact),
		"JSON with tabs": string(indented),
		"JSON escapes":   strings.Replace(string(compact), `"F":`, `"\ud83d\udd25":1,"\u0046":`, 1),
		"Windows":        "\ufeff" + edit("\n", "\r\n"),
		"markers":        "%YAML 1.1\n---\n" + gridText + "...\n---\n# nothing more\n",
		"spaced cells":   edit("S.A", "S . A", "#.F", "# . F  \n"),
		"list of rows":   edit("|\n    S.A\n    #.F", `[S.A, "#.F"]`),
		"folded":         edit("|", ">"),
		"numbers":        edit("1e-3", `"0.001"`, "observations: 4", "observations: 4.0e0", "0.05", ".05"),
		"words":          edit("west", "West", "incentive", "INCENTIVE", "[A]", "A"),
		"by number":      edit("cell: [0, 2], action: west", "state: 2, action: 2"),
		"merge key":      edit("{name: bold", "&bold {name: bold", "0.8, slip: 0.1", "0.8, <<: *bold"),
		"spare terrain":  edit("F: -2", "F: -2, Z: 9"),
	} {
		got, err := scenario.Load(write(t, "s.yaml", text))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the result differs (%v)", name, err)
		}
	}
}

func TestPaymentsAreStateMajorAndSkipWalls(t *testing.T) {
	for entries, want := range map[string]string{
		"[{cell: all, action: [east, north]}]":                           "03 00 13 10 23 20 43 40 53 50",
		"[{cell: [[1, 1], [0, 0]], action: 1}, {state: 2, action: all}]": "41 01 20 21 22 23",
	} {
		var got []string
		for _, p := range mustLoad(t, write(t, "s.yaml", gridText), "payments="+entries).Incentive.Payments {
			got = append(got, fmt.Sprintf("%d%d", p.State, p.Action))
		}
		wantEqual(t, entries, strings.Join(got, " "), want)
	}
}

func TestOverrides(t *testing.T) {
	shared := strings.NewReplacer("{A: 1, default: -0.5}", "&r {A: 1}", "{A: 1, F: -2}", "*r").Replace(gridText)
	p := mustLoad(t, write(t, "s.yaml", shared), "samples=2e3", "cost=null", "cost.expected=0.5", "budget=7", "objective=opacity",
		"types.shy.rewards.A=5", "types.shy.rewards..=6", "types.*.discount=0.5", "types[0].discount=0.25", "payments.0.max=.inf").Incentive
	bold, shy := p.Followers[0], p.Followers[1]
	wantEqual(t, "settings", []any{p.Samples, p.Cost, p.Budget, p.Payments[0].Max}, []any{2000, incentive.Cost{Expected: 0.5}, 7.0, math.Inf(1)})
	wantEqual(t, "objective", p.Objective, incentive.Opacity)
	wantEqual(t, "discounts", []float64{bold.Discount, shy.Discount}, []float64{0.25, 0.5})
	wantEqual(t, "rewards", []float64{bold.Rewards.At(2, 0), shy.Rewards.At(2, 0), shy.Rewards.At(1, 0)}, []float64{1, 5, 6})
}

func TestExamplesLoadConcurrently(t *testing.T) {
	var wg sync.WaitGroup
	for _, e := range slices.Repeat(scenario.Examples(), 2) {
		wg.Go(func() {
			if s, err := scenario.Load(e.Name); err != nil || s.Name != e.Name || !strings.HasSuffix(e.Summary, ".") {
				t.Errorf("%s, summarised as %q: %v", e.File, e.Summary, err)
			}
		})
	}
	wg.Wait()
}

func TestFileGoesBeforeExample(t *testing.T) {
	t.Chdir(filepath.Dir(write(t, "fire-rescue", tabularText)))
	if err := os.Mkdir("three-types", 0o700); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "types in the file", len(mustLoad(t, "fire-rescue").Incentive.Followers), 1)
	wantEqual(t, "types in the example", len(mustLoad(t, "three-types").Incentive.Followers), 3)
}

func BenchmarkLoad(b *testing.B) {
	row := "[" + strings.Repeat("0.00390625, ", 255) + "0.00390625]"
	square := "[" + strings.Repeat(row+",\n", 255) + row + "]"
	picture := "S" + strings.Repeat(strings.Repeat(".", 200)+" ", 200)[1:]
	for _, c := range [][]string{
		{"fire-rescue"},
		{"fire-rescue", "grid.map=" + picture, "grid.sensors=" + picture, "payments=[{cell: all, action: all}]"},
		{"three-types", fmt.Sprintf("types=[{discount: 0.9, initial: %s, transitions: [%s], rewards: %[3]s, emissions: %[3]s}]",
			row, square, "["+strings.Repeat("[1], ", 256)+"]"), "payments=[{state: all, action: all}]"},
	} {
		b.Run(fmt.Sprint(len(strings.Join(c, "")), "B"), func(b *testing.B) {
			for b.Loop() {
				if _, err := scenario.Load(c[0], c[1:]...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
