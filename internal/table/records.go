package table

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"github.com/gradus-go/gradus/internal/limit"
)

var (
	quoted      = regexp.MustCompile(`"[^"]*"`)
	paddedComma = regexp.MustCompile(`, *\t|\t *,`)
)

// records walks the rows of a text table, like a bufio.Scanner. It passes over comments and blank rows.
type records struct {
	line     int      // on which the record ends
	raw      string   // the record as written, with any comment
	cells    []string // trimmed, without trailing empty ones; reused
	comments []string // those above the first record
	err      error

	// Below the first record, blankLine is the first line with nothing on it, and emptyRow the
	// first with only separators. Each is 0 if there is none.
	blankLine, emptyRow int

	rest       string
	separator  byte // a space stands for any run of blanks
	hashIsData bool
	started    bool
	maxCells   int // in the whole text
}

func newRecords(data []byte, file string, hashIsData bool) (*records, error) {
	text, err := tableText(data, file)
	if err != nil {
		return nil, err
	}
	r := &records{rest: text, hashIsData: hashIsData, separator: ' '}
	r.separator = r.findSeparator()
	widest := 0
	for line := range strings.Lines(text) {
		n := r.countCells(line)
		widest = max(widest, n)
		if r.maxCells += n; r.maxCells > MaxNumbers {
			return nil, errTooManyNumbers
		}
	}
	// The text is held as bytes and as a string. A cell takes a float64 and at most an int32 for its
	// line, and the cells of one record are held as strings, up to twice.
	if err := limit.CheckMemory("the table", float64(2*len(text)+12*r.maxCells+32*widest)); err != nil {
		return nil, err
	}
	r.cells = make([]string, 0, widest)
	return r, nil
}

// findSeparator takes the first line that has one. A semicolon or a tab goes
// before a comma, which is then a decimal mark, unless the tab only pads it.
func (r *records) findSeparator() byte {
	if !strings.ContainsAny(r.rest, ";,\t") {
		return ' '
	}
	for rest := r.rest; rest != ""; {
		var line string
		line, rest = r.cutRecord(rest)
		if line, _ = r.cutComment(line); strings.Contains(line, `"`) {
			line = quoted.ReplaceAllString(line, "_")
		}
		switch line = strings.TrimSpace(line); {
		case strings.Contains(line, ";"):
			return ';'
		case strings.Contains(line, "\t") && !paddedComma.MatchString(line):
			return '\t'
		case strings.Contains(line, ","):
			return ','
		}
	}
	return ' '
}

func (r *records) countCells(line string) int {
	if r.separator != ' ' {
		return 1 + strings.Count(line, string(r.separator))
	}
	n := 0
	for range strings.FieldsSeq(line) {
		n++
	}
	return max(n, 1)
}

// cutRecord splits text after its first line, or after the line that closes a quotation opened there.
func (r *records) cutRecord(text string) (record, rest string) {
	record, rest, _ = strings.Cut(text, "\n")
	content, _ := r.cutComment(record)
	for open := opensQuote(content); open && rest != ""; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		record = text[:len(record)+1+len(line)]
		content, _ = r.cutComment(`"` + line) // The line begins within the quotation.
		open = opensQuote(content)
	}
	return record, rest
}

func opensQuote(text string) bool { return strings.Count(text, `"`)%2 == 1 }

// next moves to the next record, and reports whether there is one.
func (r *records) next() bool {
	for r.rest != "" && r.err == nil {
		r.raw, r.rest = r.cutRecord(r.rest)
		r.line++
		content, comment := r.cutComment(r.raw)
		namesSeparator := len(content) == len("sep=;") && strings.HasPrefix(content, "sep=")
		if r.line == 1 && namesSeparator { // Excel's hint
			continue
		}
		if r.cells, r.err = split(r.cells[:0], content, r.separator); r.err != nil {
			r.err = r.errorf("%w", r.err)
			return false
		}
		r.line += strings.Count(r.raw, "\n")
		if len(r.cells) == 0 && strings.Contains(content, `"`) { // pandas writes a missing value as "".
			r.cells = append(r.cells, "")
		}
		switch {
		case len(r.cells) > 0:
			r.started = true
			return true
		case !r.started && comment != "":
			r.comments = append(r.comments, comment)
		case !r.started, content != r.raw: // A blank line above the rows, or a comment, hides no row.
		case strings.Trim(content, " ") == "":
			r.blankLine = cmp.Or(r.blankLine, r.line)
		case r.separator != ' ' && strings.IndexByte(content, r.separator) >= 0:
			r.emptyRow = cmp.Or(r.emptyRow, r.line)
		}
	}
	return false
}

// warn tells the default logger of a line that its author may have meant otherwise than it was read.
func warn(file string, line int, warning string) {
	slog.Warn(fmt.Sprintf("%s: line %d %s", file, line, warning))
}

// The warnings about a line that can be read in two ways.
const (
	warnNumberedRow = "is read as data, but may be the column numbers that pandas writes; " +
		"if it is, save with header=False, and if not, put a row of names above it"
	warnEmptyRow = "is skipped as blank, but may be a row of missing values; fill it in or delete it"
)

func (r *records) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", r.line, fmt.Errorf(format, args...))
}

// split appends the cells of a line to dst.
func split(dst []string, line string, separator byte) ([]string, error) {
	switch {
	case strings.Contains(line, `"`):
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.TrimLeadingSpace = rune(separator), separator != '\t'
		cells, err := reader.Read()
		if err != nil {
			return nil, errors.New("a quotation mark is not closed, or stands inside a cell")
		}
		for _, cell := range cells {
			dst = append(dst, strings.TrimSpace(cell))
		}
	case separator == ' ':
		for cell := range strings.FieldsSeq(line) {
			dst = append(dst, cell)
		}
	default:
		for cell := range strings.SplitSeq(line, string(separator)) {
			dst = append(dst, strings.TrimSpace(cell))
		}
	}
	for len(dst) > 0 && dst[len(dst)-1] == "" {
		dst = dst[:len(dst)-1]
	}
	return dst, nil
}
