package components

import (
	"cmp"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/podsettings"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/kube/kubebackup"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// These agree with assets/etcd and memberpod.EtcdMetricsURL.
const (
	etcdVolume       = "data"
	etcdLoopbackPort = 2382
)

var (
	componentsPath = field.NewPath("spec", "components")
	checkScheme    = sync.OnceValue(NewScheme)
)

// serverSettings are those under spec.components.NAME.
func serverSettings(p *plane.Plane, name string, settings *v1alpha1.PodSettings) podsettings.Pod {
	pod := podsettings.Pod{Layers: []podsettings.Layer{{Path: componentsPath.Child(name), Settings: settings}}}
	for _, s := range p.Running() {
		pod.Claims = append(pod.Claims, etcd.Claims(s)...)
	}
	return pod
}

// shardSettings are a shard's own on top of those of all shards.
func shardSettings(p *plane.Plane, s shard.Shard) podsettings.Pod {
	pod := serverSettings(p, "etcd", p.Spec.Components.Etcd)
	pod.Volumes, pod.Ports = []string{etcdVolume}, []int32{etcdLoopbackPort}
	pod.RaiseLimit = !equality.Semantic.DeepEqual(s.Storage, p.Desired(s.Name).Storage)
	managed, path := p.Spec.Etcd.Managed, field.NewPath("spec", "etcd", "managed")
	if managed == nil {
		return pod
	}
	own := podsettings.Layer{Path: path.Child("pods"), Settings: managed.Pods}
	if i := slices.IndexFunc(managed.Shards, func(named v1alpha1.ManagedEtcdShard) bool { return named.Name == s.Name }); i >= 0 {
		own = podsettings.Layer{Path: path.Child("shards").Index(i).Child("pods"), Settings: managed.Shards[i].Pods}
	}
	pod.Layers = append(pod.Layers, own)
	return pod
}

// Resolve is plane.Resolve, and also refuses what CheckSettings does.
func Resolve(hcp *v1alpha1.HostedControlPlane, rec *record.Record) (*plane.Plane, field.ErrorList) {
	p, errs := plane.Resolve(hcp, rec)
	if len(errs) == 0 {
		errs = append(checkLocations(&hcp.Spec, rec), serverconfig.Check(hcp)...)
	}
	if len(errs) == 0 && !rec.Now().Fits(p.DesiredSpec) {
		errs = CheckSettings(plane.Draft(hcp))
	}
	if len(errs) == 0 {
		errs = CheckSettings(p)
	}
	// A move brings the router, which goes again later. The settings must fit the pods either way.
	if len(errs) == 0 && !p.WantsRouter() && (p.Routed || !rec.Now().Fits(p.DesiredSpec)) {
		other := *p
		other.Routed = !p.Routed
		errs = CheckSettings(&other)
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return p, nil
}

func checkLocations(spec *v1alpha1.HostedControlPlaneSpec, rec *record.Record) (errs field.ErrorList) {
	check := func(path *field.Path, url string) {
		if l, err := location.Parse(url); err == nil && kubebackup.Reachable(l) != nil {
			errs = append(errs, field.Forbidden(path, kubebackup.Reachable(l).Error()))
		}
	}
	check(field.NewPath("spec", "backups", "to"), spec.Backups.To)
	if spec.Restore != nil && rec.AwaitingRestore() {
		check(field.NewPath("spec", "restore", "from"), spec.Restore.From)
	}
	return errs
}

// CheckSettings lists what is wrong with the pods that the spec's settings make. It looks at each
// shard as the spec wants it and as it is now, because both must run.
func CheckSettings(p *plane.Plane) (errs field.ErrorList) {
	if p.Spec.Components == (v1alpha1.Components{}) && !slices.ContainsFunc(p.ManagedShards(), func(s shard.Shard) bool { return shardSettings(p, s).HasSettings() }) {
		return nil
	}
	desiredShards := make([]shard.Shard, len(p.Shards))
	for i, desired := range p.DesiredShards {
		desiredShards[i] = desired.Shard
		desiredShards[i].Generation = p.Shards[i].Generation
	}
	shapes := [][]shard.Shard{desiredShards}
	if !equality.Semantic.DeepEqual(p.Shards, desiredShards) {
		shapes = append(shapes, p.Shards)
	}
	judge := func(_ string, settings podsettings.Pod, template *corev1.PodTemplateSpec) error {
		for _, err := range settings.Apply(template) {
			// What is wrong for one shard is often wrong for all.
			if !slices.ContainsFunc(errs, func(have *field.Error) bool { return reflect.DeepEqual(have, err) }) {
				errs = append(errs, err)
			}
		}
		return nil
	}
	// A failure to build has another cause than the settings, and Build reports it.
	if own := p.Spec.Components; cmp.Or(own.Backup, own.Restore, own.Mover) != nil {
		_ = rehearseOccasional(p, judge)
	}
	for _, shards := range shapes {
		shaped := *p
		shaped.Shards = shards
		_, _ = build(Input{Scheme: checkScheme(), Plane: &shaped}, judge)
	}
	return errs
}
