package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/shardplane/shardplane/support/shard"
)

// nearest returns the choice that word most likely stands for, if any is close.
func nearest(word string, choices []string) (string, bool) {
	best, bestDistance := "", max(2, min(len(word)/3, 4))+1
	for _, choice := range choices {
		if len(word) > len(choice)+bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice))
		if distance < bestDistance && distance < len(word) {
			best, bestDistance = choice, distance
		}
	}
	return best, best != ""
}

func adviseField(key string, known []string) string {
	if name, ok := nearest(key, known); ok {
		return "did you mean " + name + "?"
	}
	if len(known) == 0 {
		return "remove it"
	}
	return "the fields here are " + strings.Join(known, ", ")
}

func adviseValue(value string, allowed []string) string {
	if choice, ok := nearest(value, allowed); ok {
		return "did you mean " + choice + "?"
	}
	return "use " + strings.Join(allowed, " or ")
}

// adviseResource replaces the fix in the CRD's "cause; fix" for an unroutable kind with the nearest
// kind that routes. It makes no guess where the cause is certain, as for a custom resource.
func adviseResource(message, resource string) string {
	cause, fix, _ := strings.Cut(message, "; ")
	kinds := shard.Kinds()
	plurals := make([]string, len(kinds))
	for i, k := range kinds {
		plurals[i] = k.Resource
	}
	// kubectl's form, leases.coordination.k8s.io, begins with the plural.
	resource, _, _ = strings.Cut(resource, ".")
	plural, ok := nearest(resource, plurals)
	if !ok || strings.HasPrefix(fix, "remove") || strings.HasPrefix(fix, "replace") {
		return message
	}
	return fmt.Sprintf("%s; did you mean {apiGroup: %q, resource: %s}?", cause, kinds[slices.Index(plurals, plural)].APIGroup, plural)
}
