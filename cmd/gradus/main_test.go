package main

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gradus-go/gradus/internal/testpython"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gradus": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "near": near},
		Setup: func(env *testscript.Env) error {
			env.Setenv("PYTHON", testpython.Path())
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "python" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return testpython.Path() != "", nil
		},
	})
}

// status N ARGS... runs gradus and requires its exit status to be N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := "0"
	if err := ts.Exec("gradus", args[1:]...); err != nil {
		got = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if got != args[0] {
		ts.Fatalf("exit status %s, want %s", got, args[0])
	}
}

// near KEY.PATH WANT TOLERANCE compares a number in the last command's JSON.
func near(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(args[0], ".") {
		if k, err := strconv.Atoi(key); err == nil {
			value = value.([]any)[k]
		} else {
			value = value.(map[string]any)[key]
		}
	}
	want, err := strconv.ParseFloat(args[1], 64)
	ts.Check(err)
	tolerance, err := strconv.ParseFloat(args[2], 64)
	ts.Check(err)
	if got, ok := value.(float64); !ok || !(math.Abs(got-want) <= tolerance) {
		ts.Fatalf("%s is %v, want %v within %v", args[0], value, want, tolerance)
	}
}
