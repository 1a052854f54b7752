// Package components builds all the objects of a plane. It is pure, so the operator, `shardplane
// render` and the golden tests take the same path.
package components

import (
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/apiserver"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/backuppods"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/controllers"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/egress"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/exposure"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/monitoring"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/mover"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/podsettings"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup/recorder"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
)

// PlaneLabel gives a component's objects and pods the name of their HostedControlPlane.
const PlaneLabel = kubestore.PlaneLabel

// NewScheme returns every kind that the operator reads or writes.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must((&runtime.SchemeBuilder{
		clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, monitoringv1.AddToScheme, gatewayv1.Install, routev1.Install, v1alpha1.AddToScheme,
	}).AddToScheme(scheme))
	return scheme
}

// Input is all that the objects depend on.
type Input struct {
	Scheme *runtime.Scheme
	Plane  *plane.Plane
	Fleet  pod.Fleet
	// RunAs is what the cluster has assigned to the plane's namespace.
	RunAs pod.RunAs
	// Network is the management cluster's.
	Network egress.Network
	// Credentials roll the pods that read them only at start. It holds the user's own item too.
	Credentials credentials.Set
	// Quorate names the shards that have a quorum.
	Quorate sets.Set[string]
	// OnlyRestore is for a new plane whose source has yet to be read.
	OnlyRestore bool
	// Earlier holds, by component, the template that the record wants in place of the spec's.
	Earlier map[string]*corev1.PodTemplateSpec
	// Kept holds, by component, the running template that stays until the plane has its turn.
	Kept map[string]*corev1.PodTemplateSpec
}

// Build returns the plane's objects, and what the record must say before they are applied.
func Build(in Input) (*component.Plan, []record.Workload, error) {
	var workloads []record.Workload
	plan, err := build(in, func(name string, settings podsettings.Pod, template *corev1.PodTemplateSpec) error {
		if err := applySettings(name, settings, template); err != nil {
			return err
		}
		if kept := in.Kept[name]; kept != nil {
			w, err := pod.Keep(template, in.Plane.Record.Workload(name), in.Fleet, kept, in.Earlier[name])
			workloads = append(workloads, w)
			return err
		}
		// Those that stand by must not roll once they serve.
		w, err := pod.Pin(template, in.Plane.Record.Workload(strings.Replace(name, apiserver.Standby, apiserver.Name, 1)), in.Fleet, in.Earlier[name])
		if name != apiserver.Standby && name != mover.Name {
			workloads = append(workloads, w)
		}
		return err
	})
	return plan, workloads, err
}

// finisher gets a pod template, with its component's name and settings.
type finisher func(name string, settings podsettings.Pod, template *corev1.PodTemplateSpec) error

func applySettings(_ string, settings podsettings.Pod, template *corev1.PodTemplateSpec) error {
	defer apiserver.LimitRouter(&template.Spec)
	return settings.Apply(template).ToAggregate()
}

// build hands finish each template that is rolled out.
func build(in Input, finish finisher) (*component.Plan, error) {
	p := in.Plane
	builder := component.Builder{
		Scheme:    in.Scheme,
		Namespace: p.Namespace,
		Labels:    map[string]string{kubestore.ManagedByLabel: kubestore.ManagedBy, PlaneLabel: p.Name},
		External:  readAtStart(p, in.Credentials),
		Pods:      pod.Defaults(p, in.Fleet, in.RunAs),
	}
	all := []*component.Component{egress.New(p, in.Network)}
	if backuppods.NeedsRestore(p.Record) {
		all = append(all, restorePod(p, in.Fleet, applySettings))
	}
	if in.OnlyRestore {
		return builder.Build(all...)
	}
	if p.Record.Backups.Running != nil || recorder.Wanted(p.Spec, p.Record) {
		all = append(all, backuppods.Account(p))
	}
	if recorder.Wanted(p.Spec, p.Record) {
		recording, err := recorderPod(p, in.Fleet, applySettings)
		if err != nil {
			return nil, err
		}
		all = append(all, recording)
	}
	if p.Record.Backups.Running != nil {
		job, err := backupPod(p, in.Fleet, builder.Pods, applySettings)
		if err != nil {
			return nil, err
		}
		all = append(all, job)
	}
	addShard := func(p *plane.Plane, s shard.Shard, quorum bool) {
		all = append(all, component.Adapt(etcd.New(p, s, in.Fleet, quorum), "statefulset.yaml",
			func(set *appsv1.StatefulSet) error {
				if p.Record.Hibernated {
					set.Spec.Replicas = new(int32(0))
				}
				return finish(set.Name, shardSettings(p, s), &set.Spec.Template)
			}))
	}
	for _, s := range p.ManagedShards() {
		addShard(p, s, in.Quorate.Has(s.Name))
	}
	for _, s := range p.Standby() {
		addShard(p.Other(), s, true) // the move itself looks at these
	}
	api, err := apiserver.New(p, in.Fleet)
	if err != nil {
		return nil, err
	}
	deployed := func(name string, c *component.Component, settings podsettings.Pod) *component.Component {
		return component.Adapt(c.OnlyIf(!p.Quiesced(), "deployment.yaml"), "deployment.yaml", func(d *appsv1.Deployment) error { return finish(name, settings, &d.Spec.Template) })
	}
	own := p.Spec.Components
	all = append(all,
		deployed(apiserver.Name, api, serverSettings(p, "kubeAPIServer", own.KubeAPIServer)),
		deployed(kubebin.ControllerManager, controllers.Manager(p, in.Fleet), serverSettings(p, "kubeControllerManager", own.KubeControllerManager)),
		deployed(kubebin.Scheduler, controllers.Scheduler(p, in.Fleet), serverSettings(p, "kubeScheduler", own.KubeScheduler)),
		monitoring.New(p, in.Fleet),
	)
	if p.Konnectivity() {
		all = append(all, deployed(plane.TunnelService, exposure.Konnectivity(p, in.Fleet), serverSettings(p, "konnectivityServer", own.KonnectivityServer)))
	}
	if p.Relayed() {
		all = append(all, deployed(plane.RelayService, exposure.Relay(p), serverSettings(p, "relay", own.Relay)))
	}
	for _, e := range exposure.Of(p) {
		all = append(all, exposure.NewRoute(p.Exposure(), e))
	}
	if p.Record.Move.NeedsMover() {
		all = append(all, deployed(mover.Name, mover.New(p, in.Fleet), moverSettings(p)))
	}
	if p.Record.Move.SwitchesServers() {
		next := p.Other()
		standby, err := apiserver.NewStandby(next, in.Fleet)
		if err != nil {
			return nil, err
		}
		all = append(all, deployed(apiserver.Standby, standby, serverSettings(next, "kubeAPIServer", own.KubeAPIServer)))
	}
	return builder.Build(all...)
}

// OfMove reports whether a component is there only for the plane's move.
func OfMove(p *plane.Plane, name string) bool {
	return name == mover.Name || name == apiserver.Standby || slices.ContainsFunc(p.Standby(), func(s shard.Shard) bool { return s.Names().Workload == name })
}
