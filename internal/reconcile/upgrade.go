package reconcile

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// noteVersionRun comes before the spec is judged. The apiservers may have rolled while the plane was
// paused, or nothing reconciled it, and the version must not be set back after that.
func (p *Pass) noteVersionRun() {
	upgrade := p.Record.Upgrade
	if upgrade.Phase != v1alpha1.UpgradeAPIServers {
		return
	}
	started := slices.ContainsFunc(p.programs.Of(kubebin.APIServer), func(i observed.Instance) bool {
		return i.Started && i.Version == upgrade.To && !i.OwnImage
	})
	p.Record.AdvanceUpgrade(record.UpgradeObservation{Started: started})
}

// advanceUpgrade gives the next part its turn once all of the last has the new version.
func (p *Pass) advanceUpgrade() {
	before := p.Record.Upgrade
	if !p.Record.Upgrading() || p.plane.Quiesced() {
		return
	}
	rolled := func(name string) bool {
		instances := p.programs.Of(name)
		behind := slices.ContainsFunc(instances, func(i observed.Instance) bool { return i.Version != before.To })
		return p.component(name).Settled && len(instances) > 0 && !behind
	}
	api := p.Facts.API
	seen := record.UpgradeObservation{
		Started: slices.ContainsFunc(p.programs.Of(kubebin.APIServer), func(i observed.Instance) bool {
			return i.Started && i.Version == before.To
		}),
		APIServers:  rolled(kubebin.APIServer),
		Controllers: rolled(kubebin.ControllerManager) && rolled(kubebin.Scheduler),
		// An add-on that the tenant refuses is reported, and holds up no move or later upgrade.
		AddOns: api.Report.Hosted.Tried == api.Digest || p.plane.Endpoint() == "",
	}
	// An image of the user's need not hold the version that the spec names.
	if said := api.Report.Version; p.HCP.Spec.Images.KubeAPIServer != "" && !strings.HasPrefix(before.To, said+".") {
		if seen.APIServers && said != "" {
			p.Facts.UpgradeWaiting = fmt.Sprintf("spec.images.kubeAPIServer holds %s; give it an image of %s", said, before.To)
		}
		seen.Started, seen.APIServers = false, false
	}
	p.Record.AdvanceUpgrade(seen)
	if !p.Record.Upgrading() {
		p.Tell(Notice{corev1.EventTypeNormal, "Upgraded", fmt.Sprintf("from %s to %s", before.From, before.To)})
	}
}
