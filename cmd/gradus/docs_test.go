package main

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/internal/testpython"
	"github.com/gradus-go/gradus/problems/external"
	"github.com/gradus-go/gradus/problems/scenario"
)

var (
	fenced    = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	savedFile = regexp.MustCompile(`^# (\S+\.(?:star|yaml|csv|py))\n`)
	number    = regexp.MustCompile(`[-+]?\d+(\.\d+)?(e[-+]?\d+)?`)
	link      = regexp.MustCompile(`\]\(([^)#:]+)[^):]*\)`)
)

// TestDocs runs the console blocks of the manual in order, with the files that its other blocks give,
// and compares what they print with what the page shows.
func TestDocs(t *testing.T) {
	if testing.Short() {
		t.Skip("runs whole solves")
	}
	for _, page := range []string{"README.md", "docs/tutorial.md", "docs/external.md", "docs/incentives.md", "docs/command.md", "docs/games.md", "docs/leader.md",
		"docs/scenarios.md", "docs/scripts.md", "docs/linear-algebra.md", "docs/models.md", "docs/implicit.md", "docs/diagnosis.md", "docs/derivations.md"} {
		text, err := os.ReadFile("../../" + page)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(page, func(t *testing.T) {
			t.Chdir(t.TempDir())
			commands := 0
			for _, block := range fenced.FindAllStringSubmatch(string(text), -1) {
				if name := savedFile.FindStringSubmatch(block[2]); name != nil {
					save(t, name[1], block[2])
				}
				for _, session := range strings.Split("\n"+block[2], "\n$ ")[1:] {
					command, shown, _ := strings.Cut(session, "\n")
					replay(t, command, shown)
					commands++
				}
			}
			if commands == 0 {
				t.Error("the page has no commands")
			}
		})
	}
}

func save(t *testing.T, name, content string) {
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func replay(t *testing.T, command, shown string) {
	command, _, _ = strings.Cut(strings.Replace(command, "go run ./cmd/gradus", "gradus", 1), " #")
	command, target, redirected := strings.Cut(command, " > ")
	args := strings.Fields(command)
	if args[0] != "gradus" {
		return // a command of Go's own, which CI runs
	}
	if slices.ContainsFunc(args, external.IsPython) {
		if args = append(args, "--python", testpython.Path()); testpython.Path() == "" {
			t.Logf("%s is not run: it needs python3 with NumPy", command)
			return
		}
	}
	var stdout, stderr bytes.Buffer
	want := exitDone
	if strings.Contains(shown, "verdict: fail") {
		want = exitFailed
	} else if strings.Contains(shown, "verdict: inconclusive") {
		want = exitUnsettled
	}
	if got := run(t.Context(), args[1:], &stdout, &stderr); got != want {
		t.Fatalf("%s: exit status %d, want %d\n%s%s", command, got, want, &stdout, &stderr)
	}
	if redirected {
		save(t, strings.TrimSpace(target), stdout.String())
	}
	printed := strings.Split(stdout.String(), "\n")
	for line := range strings.Lines(shown) {
		timed := args[1] == "bench"
		if line = strings.TrimSpace(line); line != "" && line != "…" && !timed &&
			!slices.ContainsFunc(printed, func(p string) bool { return alike(p, line) }) {
			t.Errorf("%s does not print %q:\n%s", command, line, &stdout)
		}
	}
}

// alike reports whether two lines agree but for spacing, counts and rounding errors, which vary with
// the processor.
func alike(a, b string) bool {
	words := func(s string) []string { return strings.Fields(number.ReplaceAllString(s, "#")) }
	return slices.Equal(words(a), words(b)) &&
		slices.EqualFunc(number.FindAllString(a, -1), number.FindAllString(b, -1), func(a, b string) bool {
			x, _ := strconv.ParseFloat(a, 64)
			y, _ := strconv.ParseFloat(b, 64)
			return !strings.ContainsAny(a+b, ".e") || math.Abs(x-y) <= 1e-5*max(1, math.Abs(x))
		})
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, target := range link.FindAllStringSubmatch(fenced.ReplaceAllString(string(text), ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), target[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestEveryExampleSolves(t *testing.T) {
	if testing.Short() {
		t.Skip("runs whole solves")
	}
	t.Chdir(t.TempDir())
	for _, e := range scenario.Examples() {
		replay(t, "gradus solve "+e.Name, "")
	}
}
