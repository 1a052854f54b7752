package restore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/bbolt"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// tenants are the key prefixes of the clusters in one etcd, in order.
type tenants []string

// landmark ends a key that every cluster has, and that none can delete.
const landmark = "/namespaces/kube-system"

// findTenants looks at the value too: a ConfigMap kube-system in a namespace called namespaces has such a key.
func findTenants(ctx context.Context, tx *bbolt.Tx) (all tenants, _ error) {
	wanted := func(key []byte) bool { return bytes.HasSuffix(key, []byte(landmark)) }
	err := dbfile.Live(ctx, tx, wanted, func(e dbfile.Entry) error {
		object, _ := decode(e.Value, "namespaces")
		if object != nil || bytes.HasPrefix(e.Value, []byte(encryption.Magic)) {
			all = append(all, strings.TrimSuffix(string(e.Key), landmark))
		}
		return nil
	})
	slices.Sort(all)
	return all, err
}

// choose returns the only cluster, or the one that the plane's prefix names.
func (all tenants) choose(prefix string) (string, error) {
	i := slices.IndexFunc(all, func(t string) bool { return keyspace.Root(t) == keyspace.Root(prefix) })
	switch {
	case len(all) == 0:
		return "", errors.New("it holds no Kubernetes cluster, as no key is that of the namespace kube-system; take the snapshot of the etcd that has the namespaces")
	case i < 0 && len(all) > 1:
		return "", fmt.Errorf("it holds %d clusters; set spec.etcd.keyPrefix to one of %q", len(all), all[:min(len(all), 20)])
	}
	return all[max(i, 0)], nil
}

// hold reports whether a key is of any of the clusters. They are in order, so it need not try each.
func (all tenants) hold(key string) bool {
	for end := range len(key) {
		if key[end] != '/' {
			continue
		}
		if _, found := slices.BinarySearch(all, key[:end]); found {
			return true
		}
	}
	return false
}

// keysOf picks a cluster's keys, but not those of another whose prefix lies within its own.
func (all tenants) keysOf(chosen string) func(key string) bool {
	root := chosen + "/"
	var nested []string
	for _, other := range all {
		if strings.HasPrefix(other, root) {
			nested = append(nested, other+"/")
		}
	}
	return func(key string) bool {
		return strings.HasPrefix(key, root) && !slices.ContainsFunc(nested, func(inner string) bool { return strings.HasPrefix(key, inner) })
	}
}
