package scenario

import (
	"fmt"
	"strings"
)

// suggest names the known word nearest to a wrong one, or all if none is near.
func suggest(wrong string, known []string) string {
	wrong = strings.ToLower(wrong[:min(len(wrong), 64)])
	nearest, least := "", len(wrong)/3+2
	for _, word := range known {
		folded := strings.ToLower(word)
		d := editDistance(wrong, folded)
		if len(wrong) >= 4 && len(word) >= 4 && (strings.HasPrefix(folded, wrong) || strings.HasPrefix(wrong, folded)) {
			d = min(d, 2)
		}
		if d < least && d < len(word) {
			nearest, least = word, d
		}
	}
	if nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "choose from " + strings.Join(known, ", ")
}

// editDistance counts the insertions, deletions and substitutions that turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
