package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// override is one key.path=value being applied.
type override struct {
	doc   *document
	text  string
	value *yaml.Node
}

// set applies an override to the tree. Whether its key is known is left to the decoder.
func (d *document) set(text string) error {
	key, source, _ := strings.Cut(text, "=")
	path := strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(strings.TrimSpace(key)), ".")
	if n := len(path); n > 2 && path[n-2] == "" && path[n-1] == "" { // The terrain "." in rewards..
		path = append(path[:n-2], ".")
	}
	if strings.TrimSpace(source) == "" || slices.Contains(path, "") {
		return errors.New("write key.path=value, such as cost.l1=0.1")
	}
	if len(path) > maxDepth {
		return errors.New(tooDeep(0).cause)
	}
	o := override{d, text, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}}
	if strings.TrimSpace(source) != "null" {
		var fault *syntaxError
		if o.value, fault = parseYAML(source); fault != nil {
			return fmt.Errorf("the value: %s", fault.cause)
		}
	}
	o.claim(o.value)
	var err error
	d.tree, err = o.apply(d.tree, path)
	return err
}

// claim marks y and all below it as coming from the override, with no line.
func (o override) claim(y *yaml.Node) *yaml.Node {
	if o.doc.setBy[y] == "" {
		o.doc.setBy[y], y.Line = o.text, 0
		for _, child := range y.Content {
			o.claim(child)
		}
	}
	return y
}

// apply returns y with the value at the path. It copies the nodes on the way,
// since aliases may share them.
func (o override) apply(y *yaml.Node, path []string) (*yaml.Node, error) {
	if len(path) == 0 {
		return o.value, nil
	}
	changed := yaml.Node{Kind: yaml.MappingNode}
	if y != nil && !isNull(y) {
		changed = *y
		changed.Content = slices.Clone(y.Content)
	}
	o.doc.setBy[&changed] = o.text
	places, err := o.places(&changed, path)
	if err != nil {
		return nil, err
	}
	for _, i := range places {
		if old := changed.Content[i]; len(path) == 2 && path[0] == "detection" && old != nil && old.Kind == yaml.ScalarNode {
			// Setting one sensor's probability leaves the others with the one that all shared.
			key := o.claim(&yaml.Node{Kind: yaml.ScalarNode, Value: "default"})
			changed.Content[i] = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, old}}
		}
		if changed.Content[i], err = o.apply(changed.Content[i], path[1:]); err != nil {
			return nil, err
		}
	}
	return &changed, nil
}

// places returns where y holds what the path's first step names. It adds a key that is missing.
func (o override) places(y *yaml.Node, path []string) ([]int, error) {
	step := path[0]
	switch y.Kind {
	case yaml.SequenceNode:
		return selectItems(y.Content, step)
	case yaml.MappingNode:
		i := 0
		for i < len(y.Content) && y.Content[i].Value != step {
			i += 2
		}
		if i == len(y.Content) {
			y.Content = append(y.Content, nil, nil)
		}
		if y.Content[i] == nil || len(path) == 1 {
			y.Content[i] = o.claim(&yaml.Node{Kind: yaml.ScalarNode, Value: step})
		}
		return []int{i + 1}, nil
	}
	return nil, fmt.Errorf("%.40q is a single value, with no part %.40q", y.Value, step)
}

// selectItems finds list items by name, by index from 0, or all of them by "*".
func selectItems(items []*yaml.Node, step string) ([]int, error) {
	var all []int
	var names []string
	for i, item := range items {
		all = append(all, i)
		if item.Kind != yaml.MappingNode {
			continue
		}
		for key, value := range pairs(item) {
			if key.Value == "name" && value.Value == step {
				return []int{i}, nil
			} else if key.Value == "name" {
				names = append(names, value.Value)
			}
		}
	}
	i, err := strconv.Atoi(step)
	switch {
	case step == "*":
		return all, nil
	case err == nil && 0 <= i && i < len(items):
		return []int{i}, nil
	case err != nil && names != nil:
		return nil, fmt.Errorf("no item is named %.40q; %s", step, suggest(step, names))
	}
	return nil, fmt.Errorf("the list has no item %.40q; give an index from 0 to %d, or * for all", step, len(items)-1)
}
