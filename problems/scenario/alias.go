package scenario

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// resolver replaces aliases by the nodes they name, which are then shared.
// It keeps the number of values under each anchor that it has passed.
type resolver map[*yaml.Node]int

// resolve works in place, and returns the number of values under y.
func (r resolver) resolve(y *yaml.Node, depth int) (int, *syntaxError) {
	if depth > maxDepth {
		return 0, tooDeep(y.Line)
	}
	total := 1
	for i, child := range y.Content {
		var size int
		var fault *syntaxError
		if child.Kind == yaml.AliasNode {
			if size, y.Content[i] = r[child.Alias], child.Alias; size == 0 {
				return 0, &syntaxError{child.Line, fmt.Sprintf("the alias *%s stands inside its own anchor", child.Value)}
			}
		} else if size, fault = r.resolve(child, depth+1); fault != nil {
			return 0, fault
		}
		if total += size; total > maxExpanded {
			return 0, &syntaxError{child.Line, fmt.Sprintf("aliases expand past the limit of %d values", maxExpanded)}
		}
	}
	if y.Anchor != "" {
		r[y] = total
	}
	if y.Kind == yaml.MappingNode {
		return total, mergeKeys(y)
	}
	return total, nil
}

// mergeKeys refuses a key given twice, and replaces "<<: *base" by those of
// base's entries that the mapping lacks.
func mergeKeys(mapping *yaml.Node) *syntaxError {
	var entries, bases []*yaml.Node
	lines := map[string]int{}
	for key, value := range pairs(mapping) {
		if key.Kind != yaml.ScalarNode {
			return &syntaxError{key.Line, "a key must be a word, not a list or mapping"}
		}
		if first, ok := lines[key.Value]; ok {
			return &syntaxError{key.Line, fmt.Sprintf("the key %.40q is given twice; the first is on line %d", key.Value, first)}
		}
		lines[key.Value] = key.Line
		switch {
		case key.Tag != "!!merge":
			entries = append(entries, key, value)
		case value.Kind == yaml.SequenceNode:
			bases = value.Content
		default:
			bases = []*yaml.Node{value}
		}
	}
	for _, base := range bases {
		if base.Kind != yaml.MappingNode {
			return &syntaxError{lines["<<"], "<< takes a mapping, or a list of them"}
		}
		for key, value := range pairs(base) {
			if _, ok := lines[key.Value]; !ok {
				lines[key.Value], entries = key.Line, append(entries, key, value)
			}
		}
	}
	mapping.Content = entries
	return nil
}
