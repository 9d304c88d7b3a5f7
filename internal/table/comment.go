package table

import (
	"regexp"
	"strings"
)

var (
	// A spreadsheet writes an error as # and capitals in its own language: #NV, #DIV/0!, #¿NOMBRE?.
	errorValue = regexp.MustCompile(`^#[\p{Lu}¡¿\x{FFFD}][\p{Lu}\x{FFFD}\d/_.]+[!?]?$`)
	// These could not begin a comment wherever they stand.
	certainError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])`)
)

// cutComment splits a line at the first # outside quotes that starts it or follows a blank,
// unless that is a spreadsheet's error value: to take it for a comment would lose the row.
func (r *records) cutComment(line string) (content, comment string) {
	if r.hashIsData || !strings.Contains(line, "#") {
		return line, ""
	}
	inQuotes := false
	for at := range len(line) {
		inQuotes = inQuotes != (line[at] == '"')
		if line[at] != '#' || inQuotes {
			continue
		}
		afterBlank := at == 0 || line[at-1] == ' ' || line[at-1] == '\t'
		if !afterBlank || r.isErrorCell(line[:at], line[at:]) {
			break
		}
		return line[:at], strings.TrimSpace(line[at+1:])
	}
	return line, ""
}

// isErrorCell reports whether text, which begins with # and follows before on its line, begins
// with a cell that holds an error value.
func (r *records) isErrorCell(before, text string) bool {
	if certainError.MatchString(text) {
		return true
	}
	separator := string(r.separator)
	cell, after, separated := strings.Cut(text, separator)
	cell, after, before = strings.TrimSpace(cell), strings.TrimSpace(after), strings.TrimRight(before, " ")
	if r.separator == ' ' { // Words that follow, as in "#TODO sort", make a comment.
		return before == "" && errorValue.MatchString(cell) && !wordFirst.MatchString(after)
	}
	tooNarrow := len(cell) > 1 && strings.Trim(cell, "#") == "" // A number that did not fit its column.
	inRow := strings.HasSuffix(before, separator) || before == "" && separated
	isHeading := !r.started && before == "" && wordFirst.MatchString(after) // "#ID,NAME"
	return (errorValue.MatchString(cell) || tooNarrow) && inRow && !isHeading
}
