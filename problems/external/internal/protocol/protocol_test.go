package protocol

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestArraysReadBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := Array{Name: rapid.String().Draw(t, "name"), Type: Double, Shape: rapid.SliceOfN(rapid.IntRange(0, 3), 0, 3).Draw(t, "shape")}
		size := 1
		for _, n := range a.Shape {
			size *= n
		}
		a.Values = rapid.SliceOfN(rapid.Map(rapid.Uint64(), math.Float64frombits), size, size).Draw(t, "values")
		word := string(a.appendTo(nil))
		b, err := parseArray(word)
		same := func(u, v float64) bool { return math.Float64bits(u) == math.Float64bits(v) || u != u && v != v }
		if err != nil || len(strings.Fields(word)) != 1 || b.Name != a.Name || !slices.Equal(a.Shape, b.Shape) || !slices.EqualFunc(a.Values, b.Values, same) {
			t.Fatalf("%v is written %s, and read as %v, %v", a, word, b, err)
		}
	})
}

func TestMalformedArraysAreRefused(t *testing.T) {
	for _, word := range []string{"1.5", "real::1", "double::", "double:2:1", "double:-1x-1:1", "double:2:1,a", "double:4294967296x4294967296:", "double:1:1:1"} {
		if a, err := parseArray(word); err == nil {
			t.Errorf("%s is read as %v", word, a)
		}
	}
}

func TestRepliesAreFoundHoweverTheOutputIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := "a line\n" + strings.Repeat(".", rapid.IntRange(0, 3*maxHeld).Draw(t, "dots"))
		reply := "ok " + strings.Repeat("1", rapid.IntRange(0, 3*maxHeld).Draw(t, "digits")) + "\n"
		var printed strings.Builder
		replies := make(chan string, 1)
		s := &splitter{replies: replies, printed: &printed}
		for piece := range slices.Chunk([]byte(before+marker+reply+"after"), rapid.IntRange(1, 2*maxHeld).Draw(t, "cut")) {
			_, _ = s.Write(piece)
		}
		if s.flush(); len(replies) != 1 || <-replies != reply || printed.String() != before+"after" {
			t.Fatalf("the reply or the printing is damaged: %d bytes were printed", printed.Len())
		}
	})
}
