package conditions

import (
	"slices"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// unmatched is no condition, because a plane is often made before its CRDs are installed.
func unmatched(kinds []string, found observed.Unmatched) (entries []v1alpha1.UnmatchedResource) {
	for _, kind := range kinds {
		entry := v1alpha1.UnmatchedResource{Resource: kind}
		switch {
		case slices.Contains(strings.Split(found.Undefined, ","), kind):
			entry.Reason = v1alpha1.UnmatchedNotDefined
			entry.Message = kind + " matches no CRD; check its spelling, unless the CRD is yet to be installed"
		case slices.Contains(strings.Split(found.Aggregated, ","), kind):
			entry.Reason = v1alpha1.UnmatchedAggregated
			entry.Message = kind + " is served by an aggregated API, which has its own storage, so the entry has no effect"
		default:
			continue
		}
		entries = append(entries, entry)
	}
	return entries
}
