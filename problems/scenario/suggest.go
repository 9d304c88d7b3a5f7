package scenario

import (
	"fmt"
	"strings"
)

// longestWord bounds the work of a comparison.
const longestWord = 64

// suggest names the known word nearest to a wrong one, or all if none is near.
func suggest(wrong string, known []string) string {
	wrong = strings.ToLower(wrong[:min(len(wrong), longestWord)])
	nearest, least := "", max(len(wrong)/3, 1)+1
	for _, word := range known {
		folded := strings.ToLower(word)
		d := editDistance(wrong, folded[:min(len(folded), longestWord)])
		if len(wrong) >= 4 && len(word) >= 4 && (strings.HasPrefix(folded, wrong) || strings.HasPrefix(wrong, folded)) {
			d = min(d, 1)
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

// editDistance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
