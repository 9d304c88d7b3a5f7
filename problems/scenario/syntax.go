package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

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
	text = acceptVersion(respellJSON(text))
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

// respellJSON rewrites the strings of a JSON text in the escapes that the YAML parser knows.
// That lacks \/ and surrogate pairs such as \ud83d\udd25, and takes some characters that
// JSON leaves bare for control characters or line breaks. Lines keep their numbers.
func respellJSON(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonString.ReplaceAllStringFunc(text, func(literal string) string {
		var s string
		if !utf8.ValidString(literal) || json.Unmarshal([]byte(literal), &s) != nil {
			return literal // The parser will say what is wrong.
		}
		return strconv.Quote(s)
	})
}

// acceptVersion relabels a document of YAML 1.2 as 1.1. The parser refuses the newer label,
// although it reads both alike.
func acceptVersion(text string) string { return versionDirective.ReplaceAllString(text, "${1}1.1") }

// countValues bounds the size of the tree before any of it is built, by the
// marks that introduce a value.
func countValues(text string) int {
	n := 0
	for i := range len(text) - 1 {
		switch next := text[i+1]; text[i] {
		case ',', '[', '{', ':':
			n++
		case '-', '?': // These count before a blank or a line break, some of which are not ASCII.
			if next <= ' ' || next > '~' {
				n++
			}
		}
	}
	return n
}

var (
	yamlMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// Only comments, blank lines and other directives may stand above the version.
	versionDirective = regexp.MustCompile(`\A((?:[ \t]*(?:[#%].*)?\n)*%YAML[ \t]+)1\.2\b`)
	hardSpace        = regexp.MustCompile(`(?m)^[ -]*(?:\w+:)?\x{A0}`)
	slashComment     = regexp.MustCompile(`(?m)^[ \t]*//`)
	tabIndent        = regexp.MustCompile(`(?m)^ *\t`)
)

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
		return &syntaxError{lineAt(text, valid), "the text is not UTF-8; save it in that encoding"}
	case (strings.Contains(cause, "tab character") || strings.Contains(cause, "cannot start")) && tabIndent.MatchString(text):
		return &syntaxError{lineAt(text, tabIndent.FindStringIndex(text)[0]), "the line is indented with a tab; YAML takes only spaces"}
	case hardSpace.MatchString(text):
		return &syntaxError{lineAt(text, hardSpace.FindStringIndex(text)[0]), "the line has a no-break space, as pasted text may; type a plain one"}
	case slashComment.MatchString(text):
		return &syntaxError{lineAt(text, slashComment.FindStringIndex(text)[0]), "a comment starts with #, not with //"}
	case strings.HasPrefix(cause, "did not find expected"):
		// The parser counts these from 0, and gives the start of the enclosing list or mapping.
		return &syntaxError{line + 1, "invalid YAML on this line or below: " + cause + "; check the indentation and brackets"}
	case strings.HasPrefix(cause, "unknown anchor"), strings.Contains(cause, "control characters"):
		return &syntaxError{0, "invalid YAML: " + cause}
	default:
		return &syntaxError{max(line, 1), "invalid YAML: " + cause}
	}
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func tooDeep(line int) *syntaxError {
	return &syntaxError{line, fmt.Sprintf("the nesting is past the limit of %d levels", maxDepth)}
}

func isNull(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.Tag == "!!null" }
