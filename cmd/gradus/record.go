package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"math"
)

// A record is a JSON object whose keys keep their order. JSON has no NaN or infinity, so among its
// floats and slices of floats those become the strings "NaN", "Infinity" and "-Infinity".
type record []field

type field struct {
	key   string
	value any
}

func (r record) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	err := r.write(&text)
	return text.Bytes(), err
}

// write gives the record as one line. It encodes a number at a time, since the text of a large
// result takes several times the memory of the result.
func (r record) write(w io.Writer) error {
	e := &encoder{w: bufio.NewWriter(w)}
	e.value(r)
	e.text("\n")
	if e.err != nil {
		return e.err
	}
	return e.w.Flush()
}

// An encoder writes JSON, and does nothing after its first error.
type encoder struct {
	w   *bufio.Writer
	err error
}

func (e *encoder) text(s string) {
	if e.err == nil {
		_, e.err = e.w.WriteString(s)
	}
}

func (e *encoder) value(value any) {
	switch v := value.(type) {
	case record:
		e.sequence("{", "}", len(v), func(i int) {
			e.plain(v[i].key)
			e.text(":")
			e.value(v[i].value)
		})
	case []record:
		e.sequence("[", "]", len(v), func(i int) { e.value(v[i]) })
	case [][]float64:
		e.sequence("[", "]", len(v), func(i int) { e.value(v[i]) })
	case []float64:
		e.sequence("[", "]", len(v), func(i int) { e.number(v[i]) })
	case float64:
		e.number(v)
	default:
		e.plain(v)
	}
}

func (e *encoder) sequence(opening, closing string, length int, item func(i int)) {
	e.text(opening)
	for i := 0; i < length && e.err == nil; i++ {
		if i > 0 {
			e.text(",")
		}
		item(i)
	}
	e.text(closing)
}

func (e *encoder) number(v float64) {
	switch {
	case math.IsNaN(v):
		e.text(`"NaN"`)
	case math.IsInf(v, 1):
		e.text(`"Infinity"`)
	case math.IsInf(v, -1):
		e.text(`"-Infinity"`)
	default:
		e.plain(v)
	}
}

// plain writes a value as encoding/json does.
func (e *encoder) plain(value any) {
	var encoded []byte
	if e.err == nil {
		encoded, e.err = json.Marshal(value)
	}
	if e.err == nil {
		_, e.err = e.w.Write(encoded)
	}
}
