package scenario

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

//go:embed examples
var embedded embed.FS

// exampleFolder holds the examples. Sub fails only on a malformed name.
var exampleFolder, _ = fs.Sub(embedded, "examples")

// Example is a scenario or script that is built in.
type Example struct {
	Name    string // as Load takes it
	File    string // the name with its extension
	Summary string // the comment that it opens with
	Source  string
}

// Examples returns the built-in examples, sorted by file name.
func Examples() []Example {
	var examples []Example
	files, _ := fs.ReadDir(exampleFolder, ".") // Embedded files can always be read.
	for _, file := range files {
		if extension := path.Ext(file.Name()); extension == ".yaml" || extension == ".star" {
			source, _ := fs.ReadFile(exampleFolder, file.Name())
			name := strings.TrimSuffix(file.Name(), extension)
			examples = append(examples, Example{name, file.Name(), firstComment(string(source)), string(source)})
		}
	}
	return examples
}

// FindExample returns the built-in example of the given name, or an error that suggests the nearest.
func FindExample(name string) (Example, error) {
	var names []string
	for _, e := range Examples() {
		if strings.EqualFold(e.Name, name) {
			return e, nil
		}
		names = append(names, e.Name)
	}
	return Example{}, fmt.Errorf("no example is called %q; %s", name, suggest(name, names))
}

// firstComment joins the lines of the first paragraph of comment.
func firstComment(source string) string {
	var words []string
	for line := range strings.Lines(source) {
		comment, ok := strings.CutPrefix(line, "#")
		if !ok || strings.TrimSpace(comment) == "" {
			break
		}
		words = append(words, strings.Fields(comment)...)
	}
	return strings.Join(words, " ")
}
