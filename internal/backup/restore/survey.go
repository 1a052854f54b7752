package restore

import (
	"bytes"
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/support/shard"
)

// The keys of the allocators, and of the range that Kubernetes 1.33 and later go by.
const (
	nodePortsKey   = "ranges/servicenodeports"
	primaryKey     = "ranges/serviceips"
	secondaryKey   = "ranges/secondaryserviceips"
	serviceCIDRKey = "servicecidrs/kubernetes"
)

// findings are what a snapshot's keys tell of one cluster.
type findings struct {
	prefix  stats.Prefix
	minor   int
	secrets secretKeys

	keys  int
	left  leftovers
	flaws flaws
	// declared are the ranges of the ServiceCIDR. allocated has those of the allocators by key, or "" for damage.
	declared  []string
	allocated map[string]string
}

// survey reads each key once, and refuses a cluster on which the plane would not start.
func (j Job) survey(ctx context.Context, tx *bbolt.Tx, all tenants, chosen string) (*findings, error) {
	f := &findings{
		prefix: stats.PrefixOf(chosen), minor: j.minor(), secrets: j.secretKeys(),
		left: leftovers{byFolder: map[string]int{}}, allocated: map[string]string{},
	}
	its := all.keysOf(chosen)
	err := dbfile.Live(ctx, tx, func([]byte) bool { return true }, func(e dbfile.Entry) error {
		if key := string(e.Key); its(key) {
			f.keys++
			f.inspect(ctx, key, e.Value)
		} else {
			f.left.add(key, all)
		}
		return nil
	})
	for _, name := range []string{primaryKey, secondaryKey} {
		if cidr, has := f.allocated[name]; has && cidr == "" && (f.declared == nil || f.minor <= lastBitmapMinor) {
			f.flaws.refuse(string(f.prefix)+name, flaw{cause: damagedRange})
		}
	}
	return f, cmp.Or(err, f.flaws.err())
}

// minor is that of the Kubernetes which is to run on the data.
func (j Job) minor() int {
	release := j.Record.Version
	if !j.Record.Restore.InPlace() {
		release = cmp.Or(j.Spec.Version, release)
	}
	if v, err := version.ParseGeneric(release); err == nil {
		return int(v.Minor())
	}
	return shard.NewestMinor
}

func (f *findings) inspect(ctx context.Context, key string, value []byte) {
	name := strings.TrimPrefix(key, string(f.prefix))
	switch encrypted := bytes.HasPrefix(value, []byte(encryption.Magic)); {
	case encrypted && !strings.HasPrefix(name, "secrets/"):
		f.flaws.refuse(key, flaw{cause: encryptedKind})
	case encrypted:
		if why := f.secrets.check(ctx, key, value); why != nil {
			f.flaws.refuse(key, *why)
		}
	case name == nodePortsKey:
		if ports, ok := allocatedRange(value); !ok || new(utilnet.PortRange).Set(ports) != nil {
			f.flaws.refuse(key, flaw{cause: damagedRange})
		}
	case name == primaryKey || name == secondaryKey:
		if cidr, ok := allocatedRange(value); isCIDR(cidr) {
			f.allocated[name] = cidr
		} else if !ok || cidr != "" {
			f.allocated[name] = ""
		}
	default:
		if object := f.inspectObject(key, value); object != nil && name == serviceCIDRKey {
			if f.declared = cidrsOf(object); slices.ContainsFunc(f.declared, func(cidr string) bool { return !isCIDR(cidr) }) {
				f.flaws.refuse(key, flaw{cause: damagedRange})
			}
		}
	}
}

// inspectObject returns an object of a built-in kind. Custom ones are not read until someone asks for them.
func (f *findings) inspectObject(key string, value []byte) runtime.Object {
	kind := f.prefix.KindOf(key)
	if kind.Class != stats.Routable && kind.Class != stats.Unroutable {
		return nil
	}
	r := shard.ParseKind(kind.Name)
	object, why := decode(value, r.Resource)
	switch {
	case why == nil, why.cause == unknownVersion && f.minor <= lastToRead[why.detail]:
	case kind.Class == stats.Routable && !shard.ServedBy(r, f.minor):
	case Essential(r.Resource, f.minor):
		f.flaws.refuse(key, *why)
	default:
		f.flaws.unreadable.add(key, "")
	}
	return object
}

func (f *findings) serviceCIDRs() []string {
	if f.declared != nil {
		return f.declared
	}
	return slices.DeleteFunc([]string{f.allocated[primaryKey], f.allocated[secondaryKey]}, func(cidr string) bool { return cidr == "" })
}

// allocatedRange is empty for an allocator that has not been used.
func allocatedRange(value []byte) (_ string, ok bool) {
	object, _ := decode(value, "rangeallocations")
	if allocation, is := object.(*corev1.RangeAllocation); is {
		return allocation.Range, true
	}
	return "", false
}

func cidrsOf(object runtime.Object) []string {
	switch o := object.(type) {
	case *networkingv1.ServiceCIDR:
		return o.Spec.CIDRs
	case *networkingv1beta1.ServiceCIDR:
		return o.Spec.CIDRs
	}
	return nil
}

func isCIDR(text string) bool {
	_, err := netip.ParsePrefix(text)
	return err == nil
}
