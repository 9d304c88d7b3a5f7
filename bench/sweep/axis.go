package sweep

import (
	"fmt"
	"slices"
	"strings"
)

// An Axis is a key and the values that it takes in turn.
type Axis struct {
	Key    string   `json:"key"`
	Values []string `json:"values"`
}

// ParseAxis reads key=a,b,c. A comma inside brackets, braces or quotes belongs to its value.
func ParseAxis(text string) (Axis, error) {
	key, list, _ := strings.Cut(text, "=")
	axis := Axis{Key: strings.TrimSpace(key)}
	var quote rune
	depth, start := 0, 0
	for i, c := range list {
		switch {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			axis.Values, start = append(axis.Values, strings.TrimSpace(list[start:i])), i+1
		}
	}
	axis.Values = append(axis.Values, strings.TrimSpace(list[start:]))
	if axis.Key == "" || slices.Contains(axis.Values, "") {
		return axis, fmt.Errorf("--set %.80s: write key=a,b,c, with no value left empty", text)
	}
	return axis, nil
}

// product returns every choice of one value from each axis. The last axis changes fastest.
func product(axes []Axis) [][]string {
	settings := [][]string{{}}
	for _, axis := range axes {
		var longer [][]string
		for _, setting := range settings {
			for _, value := range axis.Values {
				longer = append(longer, append(slices.Clip(setting), value))
			}
		}
		settings = longer
	}
	return settings
}
