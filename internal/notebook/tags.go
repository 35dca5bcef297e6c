package notebook

import "slices"

// The tags that change how a cell runs, as in nbclient.
const (
	TagSkip   = "skip-execution"
	TagRaises = "raises-exception"
)

// NormalizeTags returns a copy of tags in which nbval's tags are replaced by their nbclient equivalents.
func NormalizeTags(tags []string) []string {
	tags = slices.Clone(tags)
	for i, tag := range tags {
		switch tag {
		case "nbval-skip":
			tags[i] = TagSkip
		case "nbval-raises-exception":
			tags[i] = TagRaises
		}
	}
	return tags
}
