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
	"runtime"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/replay"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/support/component"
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
	for batch := range slices.Chunk(p.found, batchSize) {
		if err := cmp.Or(context.Cause(ctx), p.printBatch(ctx, out, batch)); err != nil {
			return err
		}
	}
	if len(p.Printed) == 0 && p.Withheld == 0 {
		return p.nothing()
	}
	return out.Flush()
}

// batchSize is how many objects are rendered side by side, and so held in memory.
const batchSize = 64

// rendered has no text for an object that is left out.
type rendered struct {
	text             bytes.Buffer
	withheld, remade bool
}

func (p *printer) printBatch(ctx context.Context, out io.Writer, batch []stored) error {
	var group errgroup.Group
	results, workers := make([]rendered, len(batch)), runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() error {
			for i := worker; i < len(batch); i += workers {
				if err := p.render(ctx, batch[i], &results[i]); err != nil {
					return fmt.Errorf("%q: %w", batch[i].Key, err)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, o := range batch {
		switch r := &results[i]; {
		case r.withheld:
			p.Withheld++
		case r.remade:
			p.Remade[o.kind]++
		case r.text.Len() > 0:
			p.Printed[o.kind]++
			if _, err := r.text.WriteTo(out); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *printer) render(ctx context.Context, o stored, into *rendered) error {
	if into.withheld = o.kind == "secrets" && !p.Secrets; into.withheld {
		return nil
	}
	value, _, _ := p.cipher.Open(ctx, o.Key, o.Value)
	object, err := decode(value)
	if err != nil || !p.has(object) {
		return err
	}
	if into.remade = remade(o.kind, object) && !p.names(o.kind) || object.GetAnnotations()[corev1.MirrorPodAnnotationKey] != ""; into.remade {
		return nil
	}
	scrub(o.kind, object)
	into.text.WriteString("---\n")
	return component.WriteYAML(&into.text, []client.Object{object})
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
