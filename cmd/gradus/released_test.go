package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// An evaluation may move by the rounding of another processor or another order of summation.
// An optimum may move by what a solver's tolerance allows. Both are relative to 1 + |value|.
const (
	evaluationTolerance = 1e-9
	optimumTolerance    = 1e-6
)

// incidental keys tell how a result was reached, or explain it in words. They must stay, with
// values of the same type, but their values may change.
var incidental = []string{"iterations", "evaluations", "residual", "error", "taylor_order", "routes", "diagnosis", "note", "notes"}

// TestReleasedFilesKeepTheirMeaning repeats the commands whose results the released binary saved.
func TestReleasedFilesKeepTheirMeaning(t *testing.T) {
	t.Chdir("testdata/released")
	commands, err := os.ReadFile("commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(commands)) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		name, args := words[0], words[1:]
		t.Run(name, func(t *testing.T) {
			saved, err := os.ReadFile("results/" + name + ".json")
			if err != nil {
				t.Fatal(err)
			}
			stdout, stderr, status := commandOutput(t, append(args, "--json")...)
			if status != exitDone {
				t.Fatalf("exit status %d: %s", status, stderr)
			}
			tolerance := evaluationTolerance
			if args[0] == "solve" {
				tolerance = optimumTolerance
			}
			for _, change := range changesFrom(parsedJSON(t, string(saved)), parsedJSON(t, stdout), "", tolerance) {
				t.Error(change)
			}
		})
	}
}

func TestChangesFromAReleaseAreSeen(t *testing.T) {
	released := parsedJSON(t, `{"x": [1, 2], "status": "converged", "iterations": 5, "checks": [{"name": "a", "verdict": "pass"}]}`)
	for now, want := range map[string]int{
		`{"x": [1, 2], "status": "converged", "iterations": 9, "new": 1, "checks": [{"name": "b"}, {"name": "a", "verdict": "pass"}]}`: 0,
		`{"x": [1, 2.0000001], "status": "stalled", "checks": [{"name": "a", "verdict": "fail"}]}`:                                     4,
		`{"x": [1, 2, 3], "status": "converged", "iterations": "5", "checks": []}`:                                                     3,
	} {
		if got := changesFrom(released, parsedJSON(t, now), "", evaluationTolerance); len(got) != want {
			t.Errorf("%s: got %q, want %d changes", now, got, want)
		}
	}
}

func parsedJSON(t *testing.T, text string) (value any) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// changesFrom lists what a JSON value has lost or changed since its release. It may gain keys, and named rows.
func changesFrom(released, now any, path string, tolerance float64) (changes []string) {
	changed := func() []string { return []string{fmt.Sprintf("%s was %v, and is %v", path, released, now)} }
	if reflect.TypeOf(released) != reflect.TypeOf(now) {
		return changed()
	}
	if slices.Contains(incidental, path[strings.LastIndex(path, ".")+1:]) {
		return nil
	}
	switch released := released.(type) {
	case map[string]any:
		for key, value := range released {
			changes = append(changes, changesFrom(value, now.(map[string]any)[key], path+"."+key, tolerance)...)
		}
	case []any:
		if rows := rowsByName(released); len(rows) > 0 {
			return changesFrom(rows, rowsByName(now.([]any)), path, tolerance)
		}
		if len(released) != len(now.([]any)) {
			return changed()
		}
		for i, value := range released {
			changes = append(changes, changesFrom(value, now.([]any)[i], fmt.Sprint(path, ".", i), tolerance)...)
		}
	case float64:
		if math.Abs(now.(float64)-released) > tolerance*(1+math.Abs(released)) {
			return changed()
		}
	default:
		if released != now {
			return changed()
		}
	}
	return changes
}

func rowsByName(list []any) map[string]any {
	rows := map[string]any{}
	for _, item := range list {
		if row, ok := item.(map[string]any); ok && row["name"] != nil {
			rows[fmt.Sprint(row["name"])] = row
		}
	}
	return rows
}
