package scenario

import (
	"path"
	"strings"
	"testing"
)

// FuzzDecode holds any text and override to a scenario, or an error that says where the fault is.
func FuzzDecode(f *testing.F) {
	for _, e := range Examples() {
		if path.Ext(e.File) == ".yaml" {
			f.Add(e.Source, "types.0.discount=0.5")
			f.Add(e.Source, "payments=[{state: all, action: [0]}]")
		}
	}
	f.Add("kind: incentive\ntypes: [&a {initial: [1]}, {<<: *a}]", "types.*.transitions=[[0, 0, 0, 1]]")
	f.Fuzz(func(t *testing.T, text, override string) {
		for _, overrides := range [][]string{nil, {override}} {
			s, err := source{"f.yaml", []byte(text), exampleFolder, 1}.decode(overrides)
			if (s == nil) == (err == nil) {
				t.Fatalf("got %v and %v", s, err)
			}
			if err != nil && !strings.HasPrefix(err.Error(), "f.yaml:") && !strings.HasPrefix(err.Error(), "--set ") {
				t.Fatalf("the error has no place: %v", err)
			}
		}
	})
}
