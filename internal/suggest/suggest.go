// Package suggest proposes corrections for misspelled words, by edit distance.
package suggest

// Hint returns " (did you mean X?)" for the element X of validWords with the least edit distance to word,
// or "" if that distance is at least half the length of word.
func Hint(word string, validWords []string) string {
	const maxRunes = 64
	typed := []rune(word)
	typed = typed[:min(len(typed), maxRunes)]
	nearest := ""
	minDistance := 0
	for _, candidate := range validWords {
		if d := computeEditDistance(typed, []rune(candidate)); nearest == "" || d < minDistance {
			nearest = candidate
			minDistance = d
		}
	}
	if nearest == "" || 2*minDistance >= len(typed) {
		return ""
	}
	return " (did you mean " + nearest + "?)"
}

// computeEditDistance returns the optimal string alignment distance: the minimum number of
// insertions, deletions, substitutions and adjacent transpositions that transform a into b.
func computeEditDistance(a, b []rune) int {
	distances := make([][]int, len(a)+1) // between the prefixes of lengths i and j
	for i := range distances {
		distances[i] = make([]int, len(b)+1)
		for j := range distances[i] {
			switch {
			case i == 0 || j == 0:
				distances[i][j] = i + j
			case a[i-1] == b[j-1]:
				distances[i][j] = distances[i-1][j-1]
			default:
				distances[i][j] = 1 + min(distances[i-1][j-1], distances[i-1][j], distances[i][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					distances[i][j] = min(distances[i][j], 1+distances[i-2][j-2])
				}
			}
		}
	}
	return distances[len(a)][len(b)]
}
