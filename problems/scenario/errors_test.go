package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/problems/scenario"
)

func wantLoadError(t *testing.T, want, name string, overrides ...string) {
	t.Helper()
	if _, err := scenario.Load(name, overrides...); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got  %.300v\nwant %s", err, want)
	}
}

func TestFaultsGiveLineAndCause(t *testing.T) {
	for text, edits := range map[string][][3]string{
		gridText: {
			{"kind: incentive", "", `:2: kind: missing; give one of incentive`},
			{"incentive", "incentives", `:1: kind: unknown value "incentives"; did you mean "incentive"?`},
			{"temperature", "temprature", `:2: unknown key "temprature"; did you mean "temperature"?`},
			{"slip", "Slip", `:14: types.0: unknown key "Slip"; did you mean "slip"?`},
			{"l1: 0.05", "weight: 1", `:18: cost: unknown key "weight"; choose from l1, l2, expected`},
			{"l1: 0.05", "l1: 0,05", `:18: cost: unknown key "05"; if a comma before it is a decimal mark`},
			{"l1: 0.05", "l1:0.05", `put a space after the colon`},
			{"l1: 0.05", "l1: -1", `:18: cost.l1: got "-1"; want a finite number that is not negative`},
			{"1e-3", ".nan", `:2: temperature: got ".nan"; want a finite, positive number`},
			{"1e-3", "0,1", `with a decimal point`},
			{"observations: 4", "observations: 4.5", `:3: observations: got "4.5"; want a whole number`},
			{"observations: 4", "observations: 1e12", `:3: observations: 1e12 is past the limit of`},
			{"cost:", "samples: 1e12\ncost:", `:18: samples: 1e12 is past the limit of`},
			{"cost:", "observations: 5\ncost:", `:18: the key "observations" is given twice; the first is on line 3`},
			{"cost:", "---\ncost:", `:18: a second YAML document`},
			{"cost:", "objective: bayes\ncost:", `did you mean "bayes-error"?`},
			{"  sinks", "\tsinks", `:8: `},
			{"max: 3}", "max: 3", `:17: invalid YAML`},
			{"shy", "sh\xff", `:15: the text is not UTF-8`},
			{"#.F", "\n    #.F.", `:8: the map picture is ragged: row 1 has 4 cells, but row 0 has 3`},
			{"#.F", "#.F # fire", `:7: grid.map: row 1 has a blank in it`},
			{"    ..2\n", "", `:9: the sensors are drawn on 1×3 cells, but the map has 2×3`},
			{"S.A", "s.A", `:5: the map has no start`},
			{"[A]", "[a]", `:8: grid.sinks: the map has no terrain "a"; did you mean "A"?`},
			{"F: -2", "f: -2", `:15: types.1.rewards: the map has no terrain "f"; did you mean "F"?`},
			{"default", "defualt", `:14: types.0.rewards.defualt: unknown key`},
			{"detection: 0.9", "detection: 90%", `:12: grid.detection: got "90%"; want a probability`},
			{"discount: 0.8", "discount: 1", `:15: type "shy": discount is 1; it must be at least 0 and below 1`},
			{"slip: 0.1", "slip: 0.6", `:14: slip is 0.6`},
			{"0.75", "0.5", `:13: priors of the types: the probabilities sum to 0.75`},
			{"prior: 0.75, ", "", `:15: types.1: only some types have a prior`},
			{"shy", "bold", `:15: types.1.name: two types are called "bold"`},
			{"[0, 2]", "[1, 0]", `:17: payments.0.cell: cell [1, 0] is a wall`},
			{"[0, 2]", "[0, 3]", `:17: payments.0.cell.1: got "3"; want a whole number from 0 to 2`},
			{"cell: [0, 2]", "state: [0, 2]", `give it as cell`},
			{"west", "left", `choose from north, south, west, east`},
			{"max: 3", "max: 0.5", `:17: payments.0.start: the start, 1, is above the max, 0.5`},
			{"cost:", "  - {cell: all, action: west}\ncost:", `:18: payments.1: cell [0, 2], action west is paid twice: payments.0 names it too`},
		},
		tabularText: {
			{"[0.5, 0.5]]\n    rew", "[0.9, 0.9]]\n    rew", `:11: type "only": transitions of action 1, state 1: the probabilities sum to 1.8`},
			{"[0.25, 0.75]", "[-0.25, 1.25]", `:9: type "only": transitions of action 0, state 0: the probability of next state 0 is -0.25`},
			{"[0.25, 0.75]", "[0.25, .nan]", `:9: types.0.transitions.0.0.1: got ".nan"; want a finite number`},
			{"[0, 1]]", "[0, 1, 0]]", `:9: types.0.transitions.0.1: the table is ragged`},
			{"[1, 0]\n", "[1, 0, 0]\n", `:8: types.0.transitions: the table has shape (2, 2, 2); want (any, 3, 3), in the order [action][state][next]`},
			{"[[1, 2], [3, 4]]", "[1, 2]", `:12: types.0.rewards: the table has shape (2); want (2, 2), in the order [state][action]`},
			{"[[1, 2], [3, 4]]", "absent.npy", `:12: types.0.rewards: open `},
			{"[[1, 2], [3, 4]]", "nan.csv", `:12: types.0.rewards: nan.csv: entry [1][0] is NaN`},
			{"[[1, 0, 0], [0, 0.5, 0.5]]", "[[], []]", `:13: types.0.emissions: the table is empty`},
			{"    discount: 0.5\n", "", `:5: types.0.discount: missing`},
			{"state: 1", "cell: [0, 0]", `:15: payments.0.cell: only a grid has cells`},
			{"\n  - {state: 1, action: all}", " []", `:14: payments: the list is empty`},
		},
	} {
		for _, edit := range edits {
			wantLoadError(t, edit[2], write(t, "s.yaml", strings.Replace(text, edit[0], edit[1], 1), "nan.csv", "1,2\nnan,4\n"))
		}
	}
}

func TestFaultsNameTheOverride(t *testing.T) {
	for override, want := range map[string]string{
		"sample=10":                `--set sample=10: unknown key "sample"; did you mean "samples"?`,
		"cots.l1=1":                `--set cots.l1=1: unknown key "cots"; did you mean "cost"?`,
		"cost.l1=-1":               `--set cost.l1=-1: cost.l1: got "-1"`,
		"types.fragil.slip=0":      `--set types.fragil.slip=0: no item is named "fragil"; did you mean "fragile"?`,
		"types.2.slip=0":           `give an index from 0 to 1`,
		"types.1.discount=1":       `--set types.1.discount=1: type "fragile": discount is 1`,
		"types.1.prior=0.9":        `sum to 1.4`,
		"payments.0.cell=[2, 5]":   `--set payments.0.cell=[2, 5]: payments.0.cell: cell [2, 5] is a wall`,
		"payments.0.cell.0=2":      `(after --set payments.0.cell.0=2)`,
		"observations.count=3":     `"12" is a single value`,
		"temperature=null":         `--set temperature=null: temperature: missing`,
		"samples":                  `write key.path=value`,
		"samples=[1":               `--set samples=[1: the value: invalid YAML`,
		"grid.map=\"S.\\n...\\n\"": `ragged`,
	} {
		wantLoadError(t, want, "fire-rescue", override)
	}
}

func TestUnknownNames(t *testing.T) {
	wantLoadError(t, `did you mean "fire-rescue"?`, "fire_rescue")
	wantLoadError(t, "open absent.yaml", "absent.yaml")
	wantLoadError(t, "is a folder", t.TempDir())
}

func TestLimits(t *testing.T) {
	laughs := "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	onGrid := func(side int) string {
		picture := "    S" + strings.Repeat(strings.Repeat(".", side)+"\n    ", side)[1:]
		return strings.NewReplacer("    S.A\n    #.F", picture, "    .11\n    ..2", picture).Replace(gridText)
	}
	for want, text := range map[string]string{
		"it is empty":                             "# nothing\n",
		"a scenario is a mapping":                 "1,2\n",
		"aliases expand past the limit":           laughs,
		"inside its own anchor":                   "a: &a [*a]",
		":1: the nesting is past the limit of 32": "a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40),
		"the nesting is past the limit":           "a: " + strings.Repeat("[", 100_000),
		"past the limit of 1000000 values":        "a: [" + strings.Repeat("0,", 1_000_000) + "]",
		"past the file size limit of 32 MiB":      strings.Repeat("#", 32<<20+1),
		"past the limit of 1000000 states":        onGrid(1001),
		"past the memory limit":                   onGrid(1000),
	} {
		wantLoadError(t, want, write(t, "s.yaml", text))
	}
}
