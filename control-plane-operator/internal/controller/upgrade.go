package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
)

// noteVersionRun comes before the spec is judged. The apiservers may have rolled while the plane was
// paused, or no operator ran, and the version must not be set back after that.
func (p *pass) noteVersionRun(ctx context.Context) error {
	upgrade := p.record.Upgrade
	if upgrade.Phase != v1alpha1.UpgradeAPIServers {
		return nil
	}
	pods, err := p.pods(ctx, p.env.Client)
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return c.Name == kubebin.APIServer && strings.Contains(c.Image, ":"+upgrade.To)
		})
	})
	p.record.AdvanceUpgrade(record.UpgradeObservation{Started: anyStarted(pods, kubebin.APIServer, upgrade.To)})
	return err
}

// apiServersFirst keeps the controllers as they are, also where the spec names new images for them.
func (p *pass) apiServersFirst(plan *component.Plan) *component.Plan {
	if p.record.Upgrade.Phase == v1alpha1.UpgradeAPIServers && !p.plane.Quiesced() {
		return plan.Holding("the apiservers to be upgraded", kubebin.ControllerManager, kubebin.Scheduler)
	}
	return plan
}

// advanceUpgrade runs once the plan is applied. A step is only saved here; the next pass acts on it.
func (p *pass) advanceUpgrade(pods []corev1.Pod) {
	before := p.record.Upgrade
	if !p.record.Upgrading() || p.plane.Quiesced() {
		return
	}
	rolled := func(name string) bool {
		return slices.ContainsFunc(p.facts.Components, func(c component.Status) bool { return c.Name == name && c.Settled }) && allOfVersion(pods, name, before.To)
	}
	seen := record.UpgradeObservation{
		Started:     anyStarted(pods, kubebin.APIServer, before.To),
		APIServers:  rolled(kubebin.APIServer),
		Controllers: rolled(kubebin.ControllerManager) && rolled(kubebin.Scheduler),
		// An add-on that the tenant refuses is reported, and holds up no move or later upgrade.
		AddOns: p.facts.API.Report.Hosted.Tried == p.facts.API.Basis || p.plane.Endpoint() == "",
	}
	// An image of the user's need not hold the version that the spec names.
	if said := p.facts.API.Report.Version; p.hcp.Spec.Images.KubeAPIServer != "" && !strings.HasPrefix(before.To, said+".") {
		if seen.APIServers && said != "" {
			p.facts.UpgradeWaiting = fmt.Sprintf("spec.images.kubeAPIServer holds %s; give it an image of %s", said, before.To)
		}
		seen.Started, seen.APIServers = false, false
	}
	if p.record.AdvanceUpgrade(seen); !p.record.Upgrading() {
		p.event(corev1.EventTypeNormal, "Upgraded", fmt.Sprintf("from %s to %s", before.From, before.To))
	}
}

// podsOf returns a component's pods that may run, those that are ending too.
func podsOf(pods []corev1.Pod, name string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p corev1.Pod) bool {
		return p.Labels["app"] != name || p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded
	})
}

func allOfVersion(pods []corev1.Pod, name, version string) bool {
	pods = podsOf(pods, name)
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Annotations[pod.VersionAnnotation] != version })
}

// anyStarted reports whether a server of the version has got as far as to answer its probe. One that
// ends at once, as on a flag that it no longer has, has written nothing.
func anyStarted(pods []corev1.Pod, name, version string) bool {
	return slices.ContainsFunc(podsOf(pods, name), func(p corev1.Pod) bool {
		return p.Annotations[pod.VersionAnnotation] == version &&
			slices.ContainsFunc(p.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == name && ptr.Deref(c.Started, false) })
	})
}
