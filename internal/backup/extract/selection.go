package extract

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/etcd/stats"
)

// Selection says which objects are wanted. An empty field allows all.
type Selection struct {
	// Namespace includes the Namespace itself.
	Namespace string
	// Kinds are plurals or kinds, each with or without its group.
	Kinds   []string
	Secrets bool
}

// picker judges keys.
type picker struct {
	Selection
	prefix stats.Prefix
	root   []byte
	// inside is part of each key in the namespace, and own is that of the Namespace.
	inside, own []byte
	// seen has each kind that was met, and whether it is wanted.
	seen map[string]bool
}

func newPicker(want Selection, keyPrefix string) *picker {
	root := keyspace.Root(keyPrefix)
	return &picker{
		Selection: want, prefix: stats.PrefixOf(keyPrefix), root: []byte(root), seen: map[string]bool{},
		inside: []byte("/" + want.Namespace + "/"), own: []byte(root + "namespaces/" + want.Namespace),
	}
}

// internal are kube-apiserver's own records, which its API does not serve.
var internal = []string{"masterleases/", "peerserverleases/", "ranges/"}

// kindOf is empty for a key that is not wanted.
func (p *picker) kindOf(key []byte) string {
	name, ours := bytes.CutPrefix(key, p.root)
	if !ours || p.Namespace != "" && !bytes.Contains(name, p.inside) && !bytes.Equal(key, p.own) {
		return ""
	}
	if slices.ContainsFunc(internal, func(folder string) bool { return bytes.HasPrefix(name, []byte(folder)) }) {
		return ""
	}
	kind := p.prefix.KindOf(string(key)).Name
	if _, met := p.seen[kind]; !met {
		p.seen[kind] = len(p.Kinds) == 0 || p.names(kind) || kind == "secrets" && p.Secrets
	}
	if !p.seen[kind] {
		return ""
	}
	return kind
}

// names reports whether a kind was asked for by name.
func (p *picker) names(kind string) bool {
	return slices.ContainsFunc(p.Kinds, func(asked string) bool { return means(asked, kind) })
}

// means takes a kind as PLURAL.GROUP.
func means(asked, kind string) bool {
	name, group, grouped := strings.Cut(strings.ToLower(asked), ".")
	plural, actual, _ := strings.Cut(kind, ".")
	guess, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: name})
	return (name == plural || guess.Resource == plural) && (!grouped || group == actual)
}

// has settles what a key leaves open, as a group or a name may be spelt like the namespace.
func (p *picker) has(o *unstructured.Unstructured) bool {
	return p.Namespace == "" || o.GetNamespace() == p.Namespace || o.GetKind() == "Namespace" && o.GetName() == p.Namespace
}

// checkKinds refuses one of which there is no trace, as that may be mistyped.
func (p *picker) checkKinds() error {
	there := slices.Sorted(maps.Keys(p.seen))
	for _, asked := range p.Kinds {
		if len(there) > 0 && !slices.ContainsFunc(there, func(kind string) bool { return means(asked, kind) }) {
			return fmt.Errorf("--kind %s: the backup has no such object%s; it has %.1000s", asked, p.where(), strings.Join(there, ", "))
		}
	}
	return nil
}

func (p *picker) where() string {
	if p.Namespace == "" {
		return ""
	}
	return " in namespace " + p.Namespace
}

func (p *picker) nothing() error {
	return fmt.Errorf("the backup has no such object%s; check the name, or take an earlier backup or time", p.where())
}
