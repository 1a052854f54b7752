package addons

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons/addonplan"
	"github.com/shardplane/shardplane/support/component"
)

const (
	installationFormat = "1"
	// installationPart is the component label of an installation's ConfigMap.
	installationPart = "installation"
	// noRevision is what a plane takes in a turn to remove the add-on.
	noRevision = "none"
)

// installation is what is remembered of one add-on on one plane. Its ConfigMap owns the add-on's objects beside the plane.
type installation struct {
	revision string
	turn     turn
	// wellSince is when the soak began. It is zero outside one.
	wellSince time.Time
}

// turn is empty once the plane has been well on its revision for long enough.
type turn string

const (
	rolling turn = "Rolling"
	failing turn = "Failing"
)

func parseInstallation(stored *corev1.ConfigMap) (installation, error) {
	if format := stored.Data["format"]; format != installationFormat {
		return installation{}, fmt.Errorf("ConfigMap %s has format %q, and this release knows only %q; run the release that wrote it", stored.Name, format, installationFormat)
	}
	i := installation{revision: stored.Data["revision"], turn: turn(stored.Data["turn"])}
	i.wellSince, _ = time.Parse(time.RFC3339, stored.Data["wellSince"]) // without one, the soak begins again
	return i, nil
}

func (i installation) data() map[string]string {
	data := map[string]string{"format": installationFormat, "revision": i.revision}
	if i.turn != "" {
		data["turn"] = string(i.turn)
	}
	if !i.wellSince.IsZero() {
		data["wellSince"] = i.wellSince.UTC().Format(time.RFC3339)
	}
	return data
}

// judged returns the installation after a round. A turn ends once all has been well for the soak. It is pure.
func (i installation) judged(phase v1alpha1.AddOnPhase, planeWell bool, soak time.Duration, now time.Time) installation {
	switch {
	case i.turn == "":
	case phase == v1alpha1.AddOnFailing || !planeWell:
		i.turn, i.wellSince = failing, time.Time{}
	case phase != v1alpha1.AddOnReady:
		i.turn, i.wellSince = rolling, time.Time{}
	case soak > 0 && i.wellSince.IsZero():
		i.turn, i.wellSince = rolling, now
	case now.Sub(i.wellSince) >= soak:
		i.turn, i.wellSince = "", time.Time{}
	}
	return i
}

func installationObject(namespace, addOn string) *corev1.ConfigMap {
	labels := addonplan.Labels(addOn)
	labels[component.Label] = installationPart
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: addonplan.OwnName(addOn), Labels: labels}}
}

// listInstallations returns those of an add-on, in all namespaces.
func listInstallations(ctx context.Context, from client.Reader, addOn string) ([]corev1.ConfigMap, error) {
	var list corev1.ConfigMapList
	err := from.List(ctx, &list, client.MatchingLabels(installationObject("", addOn).Labels))
	return list.Items, err
}
