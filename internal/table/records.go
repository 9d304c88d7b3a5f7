package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gradus-go/gradus/internal/limit"
)

var (
	quoted      = regexp.MustCompile(`"[^"]*"`)
	paddedComma = regexp.MustCompile(`, *\t|\t *,`)
	// A spreadsheet's error value starts with # but is no comment.
	errorValue = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])`)
)

// Text decodes UTF-8, or UTF-16 with a byte-order mark, and ends every line with "\n".
func Text(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("the file is not text in UTF-8; save it in that encoding")
	}
	return strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n"), nil
}

// records walks the lines of a text table that hold any cell, like a bufio.Scanner.
type records struct {
	line     int
	cells    []string // trimmed, without trailing empty ones; reused
	comments []string // those above the first record
	err      error

	rest       string
	separator  byte // a space stands for any run of blanks
	hashIsData bool
	started    bool
	maxCells   int // in the whole text
}

func newRecords(data []byte, hashIsData bool) (*records, error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	r := &records{rest: text, hashIsData: hashIsData}
	r.separator = r.findSeparator()
	widest := 0
	for line := range strings.Lines(text) {
		n := r.countCells(line)
		widest = max(widest, n)
		if r.maxCells += n; r.maxCells > MaxNumbers {
			return nil, errTooManyNumbers
		}
	}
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
	for line := range strings.Lines(r.rest) {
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

// cutComment splits a line at a # that starts it or follows a blank.
func (r *records) cutComment(line string) (content, comment string) {
	at := strings.IndexByte(line, '#')
	if at < 0 || r.hashIsData || at > 0 && line[at-1] != ' ' && line[at-1] != '\t' || errorValue.MatchString(line[at:]) {
		return line, ""
	}
	return line[:at], strings.TrimSpace(line[at+1:])
}

// next moves to the next record, and reports whether there is one.
func (r *records) next() bool {
	for r.rest != "" && r.err == nil {
		var line string
		line, r.rest, _ = strings.Cut(r.rest, "\n")
		r.line++
		line, comment := r.cutComment(line)
		if r.line == 1 && len(line) == len("sep=;") && strings.HasPrefix(line, "sep=") { // Excel's hint
			continue
		}
		if r.cells, r.err = split(r.cells[:0], line, r.separator); r.err != nil {
			r.err = r.errorf("%w", r.err)
		} else if len(r.cells) > 0 {
			r.started = true
			return true
		}
		if comment != "" && !r.started {
			r.comments = append(r.comments, comment)
		}
	}
	return false
}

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
