package restore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/owners"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// stageSnapshot imports one cluster from the snapshot of an etcd that may hold several, and other things too.
func (j Job) stageSnapshot(ctx context.Context, from io.Reader) (*record.Origin, error) {
	j.Step("Reading the snapshot")
	p, origin := piece{database: filepath.Join(j.Dir, "snapshot.db")}, &record.Origin{}
	if err := download(p.database, func(to io.Writer) error {
		snapshot := dbfile.NewSnapshotWriter(to)
		err := cmp.Or(seal.Open(snapshot, from, j.Identities), snapshot.Check())
		origin.Digest = snapshot.Digest()
		return err
	}); err != nil {
		return nil, err
	}
	if err := dbfile.Check(p.database); err != nil {
		return nil, err
	}
	shards := []owners.Shard{{Place: record.Place{Name: shard.Default}, Database: p.database}}
	if err := dbfile.View(p.database, func(tx *bbolt.Tx) error {
		all, err := findTenants(ctx, tx)
		if err != nil {
			return err
		}
		partial, err := isShard(ctx, tx)
		if partial && j.Record.Restore.InPlace() {
			err = errors.New("it is the snapshot of one shard of a plane, so the kinds of any other would be lost; give the folder of a backup")
		}
		if err != nil {
			return err
		}
		chosen, err := all.choose(j.Record.KeyPrefix)
		if err != nil {
			return err
		}
		p.only, origin.KeyPrefix, origin.Revision = all.keysOf(chosen), chosen, dbfile.Revision(tx)
		found, err := survey(ctx, tx, chosen, p.only, j.Spec.Encryption.FormerConfiguration != nil && !j.Record.Restore.InPlace())
		origin.ServiceCIDRs, origin.Summary = found.serviceCIDRs, fmt.Sprintf("the snapshot's %d keys under %s", found.keys, chosen)
		if partial {
			origin.Summary += ", which are of one shard of a plane, and lack the kinds of any other"
			absent, unread := absentKinds(ctx, tx, chosen)
			shards, err = append(shards, owners.Shard{Place: record.Place{Name: "other", Kinds: absent}}), cmp.Or(err, unread)
		}
		if len(all) > 1 {
			origin.Summary += fmt.Sprintf(", which is one of its %d clusters", len(all))
		}
		return err
	}); err != nil {
		return nil, err
	}
	if err := j.fits(origin); err != nil {
		return nil, err
	}
	if err := j.repair(ctx, origin, shards, nil); err != nil {
		return nil, err
	}
	return origin, j.split(ctx, record.Layout{Places: []record.Place{{Name: shard.Default}}}, origin.KeyPrefix, map[string]piece{shard.Default: p})
}

// isShard reports whether Shardplane founded the etcd. Whether its plane had others, it does not say.
func isShard(ctx context.Context, tx *bbolt.Tx) (is bool, _ error) {
	err := dbfile.Live(ctx, tx, func(key []byte) bool { return string(key) == record.IdentityKey }, func(dbfile.Entry) error {
		is = true
		return nil
	})
	return is, err
}

// absentKinds lists those that another shard may have held, because this one has no object of them.
func absentKinds(ctx context.Context, tx *bbolt.Tx, prefix string) ([]string, error) {
	absent, keys := sets.New[string](), stats.PrefixOf(prefix)
	for _, kind := range shard.Kinds() {
		absent.Insert(kind.String())
	}
	present := sets.New[string]()
	err := dbfile.Live(ctx, tx, func([]byte) bool { return true }, func(e dbfile.Entry) error {
		if defined, is := strings.CutPrefix(string(e.Key), keyspace.Definitions(prefix)); is {
			absent.Insert(defined)
		}
		present.Insert(keys.KindOf(string(e.Key)).Name)
		return nil
	})
	return sets.List(absent.Difference(present)), err
}

// findings are what one cluster's keys tell of it.
type findings struct {
	keys         int
	serviceCIDRs []string
}

// survey refuses what is encrypted at rest, but for Secrets if the plane is given their keys.
func survey(ctx context.Context, tx *bbolt.Tx, prefix string, its func(key string) bool, keyed bool) (found findings, _ error) {
	var allocated []string
	err := dbfile.Live(ctx, tx, func(key []byte) bool { return its(string(key)) }, func(e dbfile.Entry) error {
		found.keys++
		name := strings.TrimPrefix(string(e.Key), keyspace.Root(prefix))
		switch encrypted := bytes.HasPrefix(e.Value, []byte(encryption.Magic)); {
		case encrypted && !strings.HasPrefix(name, "secrets/"):
			return fmt.Errorf("%q is encrypted at rest, and a plane encrypts only Secrets; have the cluster store its other objects unencrypted, and take another snapshot", e.Key)
		case encrypted && !keyed:
			return fmt.Errorf("%q is encrypted at rest; create a new plane from it, with the cluster's keys in spec.encryption.formerConfiguration", e.Key)
		}
		switch name {
		case "servicecidrs/kubernetes":
			if cidr := new(networkingv1.ServiceCIDR); decode(e.Value, "ServiceCIDR", cidr) {
				found.serviceCIDRs = cidr.Spec.CIDRs
			}
		case "ranges/serviceips":
			if r := new(corev1.RangeAllocation); decode(e.Value, "RangeAllocation", r) && r.Range != "" {
				allocated = slices.Insert(allocated, 0, r.Range)
			}
		case "ranges/secondaryserviceips":
			if r := new(corev1.RangeAllocation); decode(e.Value, "RangeAllocation", r) && r.Range != "" {
				allocated = append(allocated, r.Range)
			}
		}
		return nil
	})
	if found.serviceCIDRs == nil {
		found.serviceCIDRs = allocated // before Kubernetes 1.33
	}
	return found, err
}

// protobufMagic begins a value that kube-apiserver has stored as protobuf.
const protobufMagic = "k8s\x00"

// decode reads a stored object of a kind, in whichever version: those that it is used for are alike.
func decode(value []byte, kind string, into interface{ Unmarshal([]byte) error }) bool {
	var stored runtime.Unknown
	if wrapped, is := bytes.CutPrefix(value, []byte(protobufMagic)); is {
		return stored.Unmarshal(wrapped) == nil && stored.Kind == kind && into.Unmarshal(stored.Raw) == nil
	}
	return json.Unmarshal(value, &stored.TypeMeta) == nil && stored.Kind == kind && json.Unmarshal(value, into) == nil
}
