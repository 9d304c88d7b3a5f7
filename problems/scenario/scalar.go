package scenario

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// or gives an absent node a default: a number, a truth value or a string.
func (n node) or(value any) node {
	if !n.present() {
		n.value = &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
	}
	return n
}

// is reports whether n is the given word, in any letter case.
func (n node) is(word string) bool {
	return n.isScalar() && strings.EqualFold(strings.TrimSpace(n.value.Value), word)
}

func (n node) text() string {
	if !n.expect(n.isScalar(), "text") {
		return ""
	}
	return n.value.Value
}

// choice returns the position of n's word among the options, and 0 after a fault.
func (n node) choice(options ...string) int {
	i := slices.IndexFunc(options, n.is)
	if i < 0 && n.expect(n.isScalar(), "one of "+strings.Join(options, ", ")) {
		n.fail("unknown value %.40q; %s", n.value.Value, suggest(n.value.Value, options))
	}
	return max(i, 0)
}

// numberWhere returns a number for which valid holds; want describes those.
func (n node) numberWhere(want string, valid func(float64) bool) float64 {
	v, isNumber := parseNumber(n.value)
	if !isNumber && n.isScalar() && strings.Contains(n.value.Value, ",") {
		want += ", with a decimal point and no commas"
	}
	if !n.expect(isNumber && valid(v), want) {
		return 0
	}
	return v
}

func (n node) number() float64 {
	return n.numberWhere("a finite number", isFinite)
}

func (n node) nonNegative() float64 {
	return n.numberWhere("a finite number that is not negative", func(v float64) bool { return v >= 0 && isFinite(v) })
}

func (n node) positive() float64 {
	return n.numberWhere("a finite, positive number", func(v float64) bool { return v > 0 && isFinite(v) })
}

func (n node) probability() float64 {
	return n.numberWhere("a probability, from 0 to 1", func(v float64) bool { return 0 <= v && v <= 1 })
}

// integer returns a whole number from least to most. It may be written as 2e3.
func (n node) integer(least, most int) int {
	return int(n.numberWhere(fmt.Sprintf("a whole number from %d to %d", least, most), func(v float64) bool {
		return v == math.Trunc(v) && float64(least) <= v && v <= float64(most)
	}))
}

// count is integer for a number whose upper bound is a stated limit.
func (n node) count(least, limit int) int {
	if v, _ := parseNumber(n.value); v > float64(limit) {
		n.fail("%.40s is past the limit of %d", n.value.Value, limit)
	}
	return n.integer(least, limit)
}

// parseNumber reads a scalar whatever type YAML gives it: 1e-3 and "0.5" are
// numbers, and 010 is ten.
func parseNumber(y *yaml.Node) (float64, bool) {
	if y == nil || y.Kind != yaml.ScalarNode {
		return 0, false
	}
	v, err := strconv.ParseFloat(y.Value, 64)
	if err != nil && (y.Tag == "!!float" || y.Tag == "!!int") {
		err = y.Decode(&v) // .inf, .nan, 1_000
	}
	return v, err == nil
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
