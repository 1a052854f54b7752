// Package extract prints objects from a backup as YAML that `kubectl apply` takes. It needs no plane.
package extract

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/replay"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
)

// Report counts objects by their kind.
type Report struct {
	Printed map[string]int
	// Withheld are the Secrets that were not asked for, and Remade what the cluster makes again by itself.
	Withheld int
	Remade   map[string]int
}

// stored is an object that is wanted, as far as its key shows.
type stored struct {
	kind string
	dbfile.Entry
}

// Write prints each object before those that need it.
func Write(ctx context.Context, to io.Writer, s replay.State, want Selection) (Report, error) {
	keyring, err := encryption.Load(ctx, s.Keys.Items, 0)
	if err != nil {
		return Report{}, err
	}
	p := printer{cipher: keyring.Cipher(), picker: newPicker(want, s.Plane.KeyPrefix), Report: Report{Printed: map[string]int{}, Remade: map[string]int{}}}
	err = p.gather(ctx, slices.Sorted(maps.Values(s.Databases)), to)
	return p.Report, err
}

type printer struct {
	*picker
	cipher encryption.Cipher
	found  []stored
	Report
}

// gather keeps each database open until all is printed, so that no value is copied.
func (p *printer) gather(ctx context.Context, databases []string, to io.Writer) error {
	if len(databases) == 0 {
		return p.print(ctx, to)
	}
	return dbfile.View(databases[0], func(tx *bbolt.Tx) error {
		err := dbfile.Live(ctx, tx, func(key []byte) bool { return p.kindOf(key) != "" }, func(e dbfile.Entry) error {
			p.found = append(p.found, stored{p.kindOf(e.Key), e})
			return nil
		})
		if err != nil {
			return err
		}
		return p.gather(ctx, databases[1:], to)
	})
}

// first are the kinds that others cannot be created without.
var first = []string{
	"customresourcedefinitions.apiextensions.k8s.io", "namespaces", "priorityclasses.scheduling.k8s.io", "serviceaccounts", "secrets", "configmaps",
	"persistentvolumes", "persistentvolumeclaims", "clusterroles.rbac.authorization.k8s.io", "roles.rbac.authorization.k8s.io",
}

// rank puts a quota last, as nothing that it covers can be created until it has been counted.
func rank(kind string) int {
	if i := slices.Index(first, kind); i >= 0 {
		return i
	} else if kind == "resourcequotas" {
		return len(first) + 1
	}
	return len(first)
}

func (p *printer) print(ctx context.Context, to io.Writer) error {
	if err := p.checkKinds(); err != nil {
		return err
	}
	slices.SortFunc(p.found, func(a, b stored) int {
		return cmp.Or(cmp.Compare(rank(a.kind), rank(b.kind)), bytes.Compare(a.Key, b.Key))
	})
	for _, o := range p.found {
		if _, _, opened := p.cipher.Open(ctx, o.Key, o.Value); !opened && p.Secrets {
			return fmt.Errorf("%q is encrypted by a KMS plugin, which only an apiserver can ask; leave --secrets out, or restore into a new plane", o.Key)
		}
	}
	out := bufio.NewWriter(to)
	for _, o := range p.found {
		if err := cmp.Or(context.Cause(ctx), p.printOne(ctx, out, o)); err != nil {
			return fmt.Errorf("%q: %w", o.Key, err)
		}
	}
	if len(p.Printed) == 0 && p.Withheld == 0 {
		return p.nothing()
	}
	return out.Flush()
}

func (p *printer) printOne(ctx context.Context, out *bufio.Writer, o stored) error {
	if o.kind == "secrets" && !p.Secrets {
		p.Withheld++
		return nil
	}
	value, _, _ := p.cipher.Open(ctx, o.Key, o.Value)
	object, err := decode(value)
	switch {
	case err != nil || !p.has(object):
		return err
	case remade(o.kind, object) && !p.names(o.kind), object.GetAnnotations()[corev1.MirrorPodAnnotationKey] != "":
		p.Remade[o.kind]++
		return nil
	}
	scrub(o.kind, object)
	text, err := yaml.Marshal(object.Object)
	if p.Printed[o.kind]++; err == nil {
		_, err = fmt.Fprintf(out, "---\n%s", text)
	}
	return err
}

// Notes say what was printed, and what was not.
func (r Report) Notes() (notes []string) {
	counts := func(of map[string]int) string {
		var parts []string
		for _, kind := range slices.Sorted(maps.Keys(of)) {
			parts = append(parts, fmt.Sprint(kind, " ", of[kind]))
		}
		return strings.Join(parts, ", ")
	}
	if len(r.Printed) > 0 {
		notes = append(notes, "printed: "+counts(r.Printed))
	}
	if len(r.Remade) > 0 {
		notes = append(notes, "left for the cluster to make again, unless --kind names them: "+counts(r.Remade))
	}
	if r.Withheld > 0 {
		notes = append(notes, fmt.Sprint("left out, unless you add --secrets: secrets ", r.Withheld))
	}
	return notes
}
