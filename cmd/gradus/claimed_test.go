package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// commandOutput runs gradus in this process.
func commandOutput(t *testing.T, args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	status = run(t.Context(), args, &out, &errs)
	return out.String(), errs.String(), status
}

func TestClaimIsJudgedToTheDigitsOfItsFile(t *testing.T) {
	script, claim := filepath.Join(t.TempDir(), "f.star"), filepath.Join(t.TempDir(), "g.csv")
	write := func(path, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(script, "start = [0.1, 7.1, -9.3]\ndef objective(x):\n    return sum(exp(x))\n")
	for _, problem := range [][]string{{script}, {"quadratic", "--set=quadratic.theta=[2.1234567,-1.7654321]"}, {"three-types", "--set=observations=2"}, {"three-types", "--set=observations=30", "--samples=20"}} {
		var right struct{ Gradient []float64 }
		stdout, stderr, _ := commandOutput(t, append([]string{"eval", "--json"}, problem...)...)
		if err := json.Unmarshal([]byte(stdout), &right); err != nil {
			t.Fatal(err, stderr)
		}
		sampled := len(problem) == 3
		for _, c := range []struct {
			format string
			factor float64
			status int
			says   string
		}{
			{"%.5g", 1, exitDone, ""}, {"%.3g", 1, exitDone, "right to the digits"}, {"%.3e", 1, exitDone, ""}, {"%.4f", 1, exitDone, ""},
			{"%.1e", 1, exitUnsettled, "too few digits"}, {"%.5g", 1.0003, exitFailed, ""}, {"%.3g", 1.02, exitFailed, ""},
			{"%.4g", 2, exitFailed, "2 times"}, {"%.1e", -1, exitFailed, ""},
		} {
			if sampled && c.format+fmt.Sprint(c.factor) != "%.3g1" {
				continue // Sampling error hides the others, and each check is slow.
			}
			var text string
			for _, v := range right.Gradient {
				text += fmt.Sprintf(c.format+"\n", c.factor*v)
			}
			write(claim, text)
			stdout, stderr, status := commandOutput(t, append([]string{"check", "--claimed", claim}, problem...)...)
			if status != c.status || !strings.Contains(stdout, c.says) {
				t.Errorf("%v, %g times the gradient as %s: status %d, want %d and %q\n%s%s", problem, c.factor, c.format, status, c.status, c.says, stdout, stderr)
			}
		}
	}
}
