package protocol

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// A Type says what an array's numbers are in the program. Here they are all held as float64.
type Type string

// The types.
const (
	Double  Type = "double"
	Single  Type = "single"
	Integer Type = "int"
)

// An Array is an argument or a result. Arrays that have names are the entries of one dictionary.
type Array struct {
	Name   string
	Type   Type
	Shape  []int     // empty for a scalar
	Values []float64 // in row-major order
}

// appendTo appends the array as the word [NAME=]TYPE:SHAPE:VALUES, as in "w=double:2x1:0.5,-3".
// Each number has the fewest digits that read back as the same float64.
func (a Array) appendTo(line []byte) []byte {
	if a.Name != "" {
		line = append(append(line, escape(a.Name)...), '=')
	}
	line = append(append(line, a.Type...), ':')
	for i, n := range a.Shape {
		if i > 0 {
			line = append(line, 'x')
		}
		line = strconv.AppendInt(line, int64(n), 10)
	}
	line = append(line, ':')
	format := byte('g')
	if a.Type == Integer {
		format = 'f' // no exponent
	}
	for i, v := range a.Values {
		if i > 0 {
			line = append(line, ',')
		}
		line = strconv.AppendFloat(line, v, format, -1, 64)
	}
	return line
}

// parseArray reads the word that appendTo writes.
func parseArray(word string) (a Array, err error) {
	if name, rest, named := strings.Cut(word, "="); named {
		a.Name, word = unescape(name), rest
	}
	fields := strings.Split(word, ":")
	if a.Type = Type(fields[0]); len(fields) != 3 || a.Type != Double && a.Type != Single && a.Type != Integer {
		return a, fmt.Errorf("%.40q is not an array such as double:2:0.5,1", word)
	}
	size := 1.0 // a float, which no shape can overflow
	for _, text := range split(fields[1], "x") {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 {
			return a, fmt.Errorf("%.40q is not a shape such as 2x3", fields[1])
		}
		a.Shape, size = append(a.Shape, n), size*float64(n)
	}
	for _, text := range split(fields[2], ",") {
		v, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return a, fmt.Errorf("%.40q is not a number", text)
		}
		a.Values = append(a.Values, v)
	}
	if float64(len(a.Values)) != size {
		return a, fmt.Errorf("an array of shape %q has %d numbers", fields[1], len(a.Values))
	}
	return a, nil
}

// split is strings.Split, but finds no parts in an empty text.
func split(text, separator string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, separator)
}

// escape percent-encodes all but letters, digits and "-._~".
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// unescape undoes percent-encoding. Text with a stray percent sign is taken as it stands.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
