package scenario

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/internal/table"
)

// Limits on the text of a scenario.
const (
	maxFileSize = 32 << 20
	maxValues   = 2_000_000  // as written
	maxExpanded = 20_000_000 // counting each use of an alias
	maxDepth    = 32
)

// document is a parsed scenario file, and the state of its decoding.
type document struct {
	name   string // for messages
	folder fs.FS  // where the tables and scripts that it names are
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
	return n.check(limit.CheckMemory("the scenario", n.doc.bytes))
}

// syntaxError is a fault in the text. Its line is 0 if it has none.
type syntaxError struct {
	line  int
	cause string
}

// parseYAML returns the one document in text, free of aliases and merge keys.
func parseYAML(text string) (*yaml.Node, *syntaxError) {
	if countValues(text) > maxValues {
		return nil, &syntaxError{0, fmt.Sprintf("the text is past the limit of %d values; keep large tables in .npy or .csv files", maxValues)}
	}
	var tree *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, explain(err, text)
		}
		if isNull(doc.Content[0]) {
			continue
		}
		if tree != nil {
			return nil, &syntaxError{doc.Line, "a second YAML document begins here; keep one scenario in a file"}
		}
		tree = doc.Content[0]
	}
	if tree == nil {
		return nil, &syntaxError{0, "it is empty"}
	}
	_, fault := resolver{}.resolve(tree, 0)
	return tree, fault
}

// countValues bounds the size of the tree before any of it is built, by the
// marks that introduce a value.
func countValues(text string) int {
	n := 0
	for _, mark := range []string{",", "[", "{", ":", "? ", "?\n", "- ", "-\n", "-\t"} {
		n += strings.Count(text, mark)
	}
	return n
}

var yamlMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// explain rewords an error of the YAML parser.
func explain(err error, text string) *syntaxError {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return &syntaxError{0, err.Error()}
	}
	line, _ := strconv.Atoi(parts[1])
	switch cause := parts[2]; {
	case strings.Contains(cause, "max depth"):
		return tooDeep(max(line, 1))
	case strings.Contains(cause, "UTF-8"):
		valid := len(text) - len(strings.TrimLeftFunc(text, func(c rune) bool { return c != '\uFFFD' }))
		return &syntaxError{1 + strings.Count(text[:valid], "\n"), "the text is not UTF-8; save it in that encoding"}
	case strings.Contains(cause, "cannot start any token"):
		return &syntaxError{max(line, 1), "a tab, @, % or ` cannot stand here; indent with spaces, and put such text in quotes"}
	case strings.HasPrefix(cause, "did not find expected"):
		// The parser counts these from 0, and gives the start of the enclosing list or mapping.
		return &syntaxError{line + 1, "invalid YAML on this line or below: " + cause + "; check the indentation and brackets"}
	default:
		return &syntaxError{line, "invalid YAML: " + cause}
	}
}

func tooDeep(line int) *syntaxError {
	return &syntaxError{line, fmt.Sprintf("the nesting is past the limit of %d levels", maxDepth)}
}

func isNull(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.Tag == "!!null" }
