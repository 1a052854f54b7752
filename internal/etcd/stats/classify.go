package stats

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/support/shard"
)

// Class says what keys are, and so whether a shard can take them.
type Class string

const (
	// Routable is a built-in kind that a shard can hold.
	Routable Class = "routable"
	// Unroutable is a built-in kind that kube-apiserver always keeps in the default shard.
	Unroutable Class = "unroutable"
	// Custom is a custom resource, which a shard can hold through the router.
	Custom Class = "custom"
	// Bookkeeping is kube-apiserver's own, and holds no objects.
	Bookkeeping Class = "bookkeeping"
	// Unknown is all else.
	Unknown Class = "unknown"
)

// CanRoute reports whether a shard can name the kind.
func (k Kind) CanRoute() bool {
	return k.Class == Routable || k.Class == Custom && shard.IsCustom(shard.ParseKind(k.Name))
}

// Prefix is kube-apiserver's key prefix as its keys have it, with a slash at each end.
type Prefix string

// PrefixOf reads the value of --etcd-prefix.
func PrefixOf(flag string) Prefix { return Prefix(keyspace.Root(flag)) }

// String returns the value of --etcd-prefix.
func (p Prefix) String() string { return "/" + strings.Trim(string(p), "/") }

// builtIn has the built-in kinds by their folder.
var builtIn = func() map[string]Kind {
	kinds := map[string]Kind{
		"apiextensions.k8s.io/customresourcedefinitions": {Name: "customresourcedefinitions.apiextensions.k8s.io", Class: Unroutable},
		"apiregistration.k8s.io/apiservices":             {Name: "apiservices.apiregistration.k8s.io", Class: Unroutable},
	}
	for _, k := range shard.Kinds() {
		kinds[k.Prefix] = Kind{Name: k.String(), Class: Routable}
	}
	return kinds
}()

var bookkeeping = []string{"masterleases", "peerserverleases", "ranges"}

// KindOf returns the name and the class of a key's kind.
func (p Prefix) KindOf(key string) Kind {
	kind, _ := p.locate(key)
	return kind
}

// locate also returns the end of that kind's keys.
func (p Prefix) locate(key string) (kind Kind, end string) {
	rest, inside := strings.CutPrefix(key, string(p))
	if !inside {
		rest = strings.TrimLeft(key, "/")
	}
	// Kinds of an API group that is not compiled in, and those of Services, lie two folders deep.
	parts, depth := strings.SplitN(rest, "/", 3), 1
	if inside && (strings.Contains(parts[0], ".") || parts[0] == "services") {
		depth = 2
	}
	if len(parts) <= depth {
		return Kind{Name: fmt.Sprintf("the key %.60q", key), Class: Unknown}, key + "\x00"
	}
	name := strings.Join(parts[:depth], "/")
	folder := below(key[:len(key)-len(rest)] + name + "/")
	if known, found := builtIn[name]; found && inside {
		return known, folder.to
	}
	if depth == 2 && parts[0] != "services" && len(validation.IsDNS1123Subdomain(parts[0]))+len(validation.IsDNS1123Label(parts[1])) == 0 {
		return Kind{Name: parts[1] + "." + parts[0], Class: Custom}, folder.to
	}
	kind = Kind{Name: fmt.Sprintf("keys under %.60q", folder.from), Class: Unknown}
	switch {
	case inside && slices.Contains(bookkeeping, name):
		kind.Class = Bookkeeping
	case key < string(p):
		folder.to = min(folder.to, string(p)) // the prefix may lie within this folder
	}
	return kind, folder.to
}
