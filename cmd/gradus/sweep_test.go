package main

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/bench/sweep"
)

func TestSweepRowIsWhatLearnGivesAlone(t *testing.T) {
	decode := func(into any, command string) {
		var stdout, stderr bytes.Buffer
		args := strings.Fields(command + " coverage --set homes.count=9 --set learning.reference=30 --runs 3 --seed 5 --json")
		if status := run(t.Context(), args, &stdout, &stderr); status != exitDone {
			t.Fatalf("%s: exit status %d: %s", command, status, &stderr)
		}
		if err := json.Unmarshal(stdout.Bytes(), into); err != nil {
			t.Fatal(err)
		}
	}
	var swept sweep.Result
	var alone struct{ Measures map[string]sweep.Estimate }
	decode(&swept, "sweep --set policy=greedy,thompson")
	decode(&alone, "learn --policy thompson")
	if got := swept.Rows[1].Measures; len(got) == 0 || !reflect.DeepEqual(got, alone.Measures) {
		t.Errorf("the sweep gives %v, and learn %v", got, alone.Measures)
	}
}
