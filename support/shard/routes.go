package shard

import "strings"

// Overrides returns the value of kube-apiserver's --etcd-servers-overrides: one entry for each
// routed kind, in the spec's order. It is empty when nothing is routed.
func Overrides(shards []Shard, endpoints func(Shard) []string) string {
	var entries []string
	for _, s := range shards {
		for _, r := range s.Resources {
			entries = append(entries, r.APIGroup+"/"+r.Resource+"#"+strings.Join(endpoints(s), ";"))
		}
	}
	return strings.Join(entries, ",")
}
