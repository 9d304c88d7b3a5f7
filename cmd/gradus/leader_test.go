package main

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// gameA has the welfare −16/9 unpaid and −8/5 at best. A budget of 1 brings it to −13/8.
const gameA = "kind: game\nradius: 5\nhomes: [[1], [-1]]\nedges: [[0, 1]]\nquadratic: {coupling: 1}\nleader: {budget: 1}\n"

func TestCommandsTakeALeader(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.yaml", gameA)
	gradus := func(command string) (stdout, stderr *bytes.Buffer) {
		stdout, stderr = new(bytes.Buffer), new(bytes.Buffer)
		if status := run(t.Context(), strings.Fields(command), stdout, stderr); status != exitDone {
			t.Fatalf("%s: exit status %d\n%s%s", command, status, stdout, stderr)
		}
		return stdout, stderr
	}
	var solved map[string]any
	stdout, _ := gradus("solve a.yaml --json --report a.html --plots figures")
	if err := json.Unmarshal(stdout.Bytes(), &solved); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]float64{"unpaid_welfare": -16.0 / 9, "welfare": -13.0 / 8, "best_welfare": -1.6, "gap_closed": 55.0 / 64} {
		if got, ok := solved[key].(float64); !ok || math.Abs(got-want) > 1e-7 {
			t.Errorf("%s is %v, want %v", key, solved[key], want)
		}
	}
	if page, _ := os.ReadFile("a.html"); !bytes.Contains(page, []byte("The payments close 85.9% of the gap")) {
		t.Error("the report does not give the share of the gap")
	}
	if figures, _ := filepath.Glob("figures/*.svg"); len(figures) != 4 {
		t.Errorf("the figures are %v", figures)
	}
	if stdout, _ := gradus("sweep a.yaml --set leader.budget=1,2"); !strings.Contains(stdout.String(), "0.859375") {
		t.Errorf("a sweep prints\n%s", stdout)
	}
	if _, stderr := gradus("learn a.yaml --runs 1 --set learning.reference=0"); !strings.Contains(stderr.String(), "no payments") {
		t.Errorf("learn warns %q", stderr)
	}
}
