package record

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Versions are those that the parts of a plane are to run now. None is ahead of the one before it.
type Versions struct{ APIServers, Controllers, AddOns string }

// Upgrading reports whether an upgrade has begun and not ended.
func (r *Record) Upgrading() bool { return r.Upgrade.Phase != "" }

// Versions follows the upgrade's phase.
func (r *Record) Versions() Versions {
	switch u := r.Upgrade; u.Phase {
	case v1alpha1.UpgradeAPIServers:
		return Versions{u.To, u.From, u.From}
	case v1alpha1.UpgradeControllers:
		return Versions{u.To, u.To, u.From}
	default:
		return Versions{r.Version, r.Version, r.Version}
	}
}

// FollowVersion begins the upgrade to a version that has no Conflicts, unless something must end
// first. Until the controllers' turn it also changes the target, so that a release which does not
// exist, or does not start, can be corrected.
func (r *Record) FollowVersion(wanted string) {
	switch u := r.Upgrade; {
	case wanted == "" || r.Move != nil || r.Restore != nil:
	case !r.Upgrading() && wanted != r.Version:
		r.Upgrade = v1alpha1.UpgradeStatus{From: r.Version, To: wanted, Phase: v1alpha1.UpgradeAPIServers}
	case u.Phase != v1alpha1.UpgradeAPIServers:
	case wanted == u.From:
		r.Upgrade = v1alpha1.UpgradeStatus{}
	case kubeUpgrade(u.From, wanted) == "":
		r.Upgrade.To = wanted
	}
}

// UpgradeObservation is what a runtime has seen of the upgrade's target version.
type UpgradeObservation struct {
	// Started means that some apiserver has run it.
	Started bool
	// Each of these means that all of that part has it, and that nothing of the former version is left.
	APIServers, Controllers, AddOns bool
}

// AdvanceUpgrade takes the upgrade at most one phase further.
func (r *Record) AdvanceUpgrade(seen UpgradeObservation) {
	if r.Upgrading() && (seen.Started || seen.APIServers) {
		r.Version = r.Upgrade.To
	}
	switch phase := r.Upgrade.Phase; {
	case r.Move != nil:
	case phase == v1alpha1.UpgradeAPIServers && seen.APIServers:
		r.Upgrade.Phase = v1alpha1.UpgradeControllers
	case phase == v1alpha1.UpgradeControllers && seen.Controllers:
		r.Upgrade.Phase = v1alpha1.UpgradeAddOns
	case phase == v1alpha1.UpgradeAddOns && seen.AddOns:
		r.Upgrade = v1alpha1.UpgradeStatus{}
	}
}

// kubeUpgrade says why a plane that has run one version cannot be given another, if it cannot.
func kubeUpgrade(from, to string) string {
	have, haveErr := version.ParseSemantic(from)
	want, wantErr := version.ParseSemantic(to)
	switch {
	case haveErr != nil || wantErr != nil:
		return "" // one is empty
	case want.LessThan(have):
		return fmt.Sprintf("the plane has run %s, and Kubernetes has no downgrades, so it cannot change to %s; set it back", from, to)
	case want.Minor() > have.Minor()+1:
		return fmt.Sprintf("the plane has %s, and %s would skip a minor version; go to v%d.%d first", from, to, have.Major(), have.Minor()+1)
	}
	return ""
}
