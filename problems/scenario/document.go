package scenario

import (
	"fmt"
	"io/fs"

	"go.yaml.in/yaml/v3"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/internal/table"
)

// Limits on the text of a scenario.
const (
	maxFileSize = 32 << 20
	maxValues   = 1_000_000  // as written
	maxExpanded = 10_000_000 // counting each use of an alias
	maxDepth    = 32
)

// document is a parsed scenario file, and the state of its decoding.
type document struct {
	name   string // for messages
	folder fs.FS  // where the tables and scripts that it names are
	seed   uint64 // of the draws in those scripts
	tree   *yaml.Node
	err    error // the first

	setBy  map[*yaml.Node]string // the override that made or changed a node
	tables map[any]table.Table   // by file name or node
	bytes  float64               // reserved so far
}

// parseDocument parses YAML or JSON, and applies the overrides.
func parseDocument(name string, data []byte, folder fs.FS, overrides []string) (*document, error) {
	text, err := table.Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	tree, fault := parseYAML(text)
	switch {
	case fault != nil && fault.line == 0:
		return nil, fmt.Errorf("%s: %s", name, fault.cause)
	case fault != nil:
		return nil, fmt.Errorf("%s:%d: %s", name, fault.line, fault.cause)
	case tree.Kind != yaml.MappingNode:
		return nil, fmt.Errorf("%s:%d: a scenario is a mapping of keys, such as \"kind: incentive\"", name, tree.Line)
	}
	d := &document{name: name, folder: folder, tree: tree, setBy: map[*yaml.Node]string{}, tables: map[any]table.Table{}}
	for _, override := range overrides {
		if err := d.set(override); err != nil {
			return nil, fmt.Errorf("--set %.80s: %w", override, err)
		}
	}
	return d, nil
}

func (d *document) root() node { return node{doc: d, value: d.tree, at: d.tree} }

// reserve adds bytes to what the scenario holds, and reports whether that is
// within the memory budget. Call it before a large allocation.
func (n node) reserve(bytes float64) bool {
	n.doc.bytes += bytes
	return n.check(limit.CheckSize("the scenario", n.doc.bytes))
}
