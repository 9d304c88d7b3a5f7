package scenario

import (
	"strings"
	"testing"
)

func TestSpellingsOfOneDocument(t *testing.T) {
	for text, want := range map[string]string{
		`{"name": "data\/a.csv"}`:                    "data/a.csv",
		`{"name": "a\\/b \"c\" \ud83d\udd25\u00e9"}`: `a\/b "c" 🔥é`,
		"{\"name\": \"a\u0085b\u2028c\x7f\"}":        "a\u0085b\u2028c\x7f",
		"{\n\t\"name\":\"a\"\n}":                     "a",
		"%YAML 1.2\n---\nname: a\n...\n":             "a",
		"# note\n\n%YAML 1.2 # newest\n---\nname: a": "a",
		"%YAML 1.1\n---\nname: a":                    "a",
		"name: |-\n  %YAML 1.2":                      "%YAML 1.2",
		`name: a\/b`:                                 `a\/b`,
	} {
		tree, fault := parseYAML(text)
		if fault != nil {
			t.Errorf("%q: %s", text, fault.cause)
		} else if got := tree.Content[1].Value; got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestPastedTextIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb:\u00a02\nc: 3":               "no-break space",
		"{\n // note\n \"a\": 1,\n \"b\": 2}": "not with //",
	} {
		if _, fault := parseYAML(text); fault == nil || fault.line != 2 || !strings.Contains(fault.cause, want) {
			t.Errorf("%q: got %v, want %q on line 2", text, fault, want)
		}
	}
}
