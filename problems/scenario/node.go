package scenario

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// node is a place in a document, which may hold no value.
//
// Reading a node never returns an error. The first fault is kept in the
// document, with its file, line and key, and reads then give zero values. So a
// decoder runs straight through, and asks ok only before it relies on a result:
//
//	penalty := root.get("penalty").only("rule", "start")
//	rule := penalty.get("rule").or("augmented").choice("augmented", "quadratic", "hinge")
//	start := penalty.get("start").or(0).nonNegative()
//	radius := root.get("radius").positive() // required, since it has no default
//	homes := root.get("homes").table(table.Axis{Name: "agent"}, table.Axis{Name: "coordinate", Size: 2})
//	if !root.ok() {
//		return
//	}
type node struct {
	doc   *document
	value *yaml.Node // nil if absent or null
	at    *yaml.Node // what messages point to: the key, or the parent of an absent value
	path  string
}

// ok reports whether the whole document is still free of faults.
func (n node) ok() bool { return n.doc.err == nil }

func (n node) present() bool   { return n.value != nil }
func (n node) isMapping() bool { return n.present() && n.value.Kind == yaml.MappingNode }
func (n node) isList() bool    { return n.present() && n.value.Kind == yaml.SequenceNode }
func (n node) isScalar() bool  { return n.present() && n.value.Kind == yaml.ScalarNode }

// fail records a fault at n, unless the document has one already.
func (n node) fail(format string, args ...any) {
	if !n.ok() {
		return
	}
	err := fmt.Errorf(format, args...)
	if n.path != "" {
		err = fmt.Errorf("%s: %w", n.path, err)
	}
	override := n.doc.setBy[n.at]
	switch changed := n.doc.setBy[n.value]; {
	case override != "" && n.at.Line == 0:
		n.doc.err = fmt.Errorf("--set %.80s: %w", override, err)
	case changed != "" && n.path != "":
		n.doc.err = fmt.Errorf("%s:%d: %w (after --set %.80s)", n.doc.name, n.at.Line, err, changed)
	default:
		n.doc.err = fmt.Errorf("%s:%d: %w", n.doc.name, n.at.Line, err)
	}
}

// check records err, if it is not nil, and reports whether all is well. An
// error with a method Key() string is placed at that dotted path below n.
func (n node) check(err error) bool {
	var keyed interface{ Key() string }
	if errors.As(err, &keyed) {
		n = n.locate(keyed.Key())
		n.path = "" // Such an error names its subject itself.
	}
	if err != nil {
		n.fail("%w", err)
	}
	return n.ok()
}

// locate follows a dotted path for as long as the document has it.
func (n node) locate(path string) node {
	for step := range strings.SplitSeq(path, ".") {
		var next node
		if i, err := strconv.Atoi(step); n.isMapping() {
			next = n.get(step)
		} else if err == nil && n.isList() && 0 <= i && i < len(n.value.Content) {
			next = n.item(i)
		} else if err == nil && n.isScalar() && n.value.Style == yaml.LiteralStyle {
			return n.blockLine(i)
		}
		if !next.present() {
			break
		}
		n = next
	}
	return n
}

// blockLine points to the i-th line that is not blank in a block of text.
func (n node) blockLine(i int) node {
	for offset, line := range strings.Split(n.value.Value, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if i--; i < 0 && n.at.Line > 0 {
			n.at = &yaml.Node{Line: n.value.Line + 1 + offset}
			break
		}
	}
	return n
}

// expect records a fault unless n holds a value of the right kind, described by want.
func (n node) expect(right bool, want string) bool {
	switch {
	case !n.present():
		n.fail("missing; give %s", want)
	case right:
	case n.isScalar():
		n.fail("got %.40q; want %s", n.value.Value, want)
	case n.isList():
		n.fail("got a list; want %s", want)
	default:
		n.fail("got a mapping; want %s", want)
	}
	return n.ok()
}

func (n node) child(step string, at, value *yaml.Node) node {
	if value != nil && isNull(value) {
		value = nil
	}
	if n.path != "" {
		step = n.path + "." + step
	}
	return node{n.doc, value, at, step}
}

// get returns the place of a key in a mapping. Below an absent node all is absent.
func (n node) get(key string) node {
	if n.present() && !n.isMapping() {
		n.expect(false, "a mapping with the key "+key)
	} else if n.present() {
		for k, value := range pairs(n.value) {
			if k.Value == key {
				return n.child(key, k, value)
			}
		}
	}
	return n.child(key, n.at, nil)
}

// only refuses every key of a mapping but the known ones, and returns n, which may be absent.
func (n node) only(known ...string) node {
	if n.present() && n.expect(n.isMapping(), "a mapping with keys among "+strings.Join(known, ", ")) {
		for key := range n.entries() {
			if !slices.Contains(known, key) {
				n.unknownKey(key, known)
				break
			}
		}
	}
	return n
}

func (n node) unknownKey(key string, known []string) {
	advice := suggest(key, known)
	if _, err := strconv.Atoi(key); err == nil && !n.get(key).present() {
		advice = "if a comma before it is a decimal mark, write a point"
	} else if strings.Contains(key, ":") {
		advice = "put a space after the colon"
	}
	n.at = n.get(key).at
	n.fail("unknown key %.40q; %s", key, advice)
}

// entries yields the keys and values of a mapping until there is a fault, and none if n is absent.
func (n node) entries() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		if !n.present() || !n.expect(n.isMapping(), "a mapping") {
			return
		}
		for key, value := range pairs(n.value) {
			if !n.ok() || !yield(key.Value, n.child(key.Value, key, value)) {
				return
			}
		}
	}
}

// list returns the items of a list that must have at least one.
func (n node) list() []node {
	if !n.expect(n.isList(), "a list") {
		return nil
	}
	if len(n.value.Content) == 0 {
		n.fail("the list is empty; give at least one item")
	}
	items := make([]node, len(n.value.Content))
	for i := range items {
		items[i] = n.item(i)
	}
	return items
}

// oneOrList returns the items of a list, or n alone if it is not one.
func (n node) oneOrList() []node {
	if n.isList() {
		return n.list()
	}
	return []node{n}
}

func (n node) item(i int) node {
	return n.child(strconv.Itoa(i), n.value.Content[i], n.value.Content[i])
}

func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}
