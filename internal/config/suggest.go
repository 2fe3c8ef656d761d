package config

import "strings"

// nearest returns the setting that an unknown key was probably meant to be, or nil.
func nearest(key string) *setting {
	key = strings.NewReplacer("-", "_", ".", "_", " ", "_").Replace(strings.ToLower(key))
	keys := make([]string, len(settings))
	for i, s := range settings {
		keys[i] = s.key
	}
	if best := closest(key, keys); best != "" {
		return lookup(best)
	}
	for _, s := range settings {
		if hasWords(s.key, key) || hasWords(key, s.key) {
			return s
		}
	}
	return nil
}

// closest returns the candidate that key is a slip for, or nothing.
func closest(key string, candidates []string) (best string) {
	fewest := len(key)/4 + 2 // one more than the edits that still look like a slip
	for _, candidate := range candidates {
		if edits := editDistance(key, candidate); edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best
}

// hasWords reports whether part is a run of whole words of key.
func hasWords(key, part string) bool {
	return strings.Contains("_"+key+"_", "_"+part+"_")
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
