package shard

import "strings"

// Overrides returns the value of kube-apiserver's --etcd-servers-overrides: one entry for each
// built-in kind that is routed, in the spec's order. It is empty when there is none.
func Overrides(shards []Shard, endpoints func(Shard) []string) string {
	var entries []string
	for _, s := range shards {
		for _, r := range s.Resources {
			if !IsCustom(r) {
				entries = append(entries, r.APIGroup+"/"+r.Resource+"#"+strings.Join(endpoints(s), ";"))
			}
		}
	}
	return strings.Join(entries, ",")
}
