package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

var (
	authorityExpiry = prometheus.NewDesc("shardplane_authority_expiration_timestamp_seconds",
		"When one of a plane's authorities ends.", []string{"namespace", "plane", "authority"}, nil)
	leafExpiry = prometheus.NewDesc("shardplane_certificate_expiration_timestamp_seconds",
		"When the first of a plane's certificates ends.", []string{"namespace", "plane"}, nil)
)

// expiries reads the planes' status at each scrape, so a paused plane has series and a deleted one has none.
type expiries struct{ planes client.Reader }

func (expiries) Describe(out chan<- *prometheus.Desc) {
	out <- authorityExpiry
	out <- leafExpiry
}

func (e expiries) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var list v1alpha1.HostedControlPlaneList
	if err := e.planes.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(leafExpiry, err)
		return
	}
	for i := range list.Items {
		hcp := &list.Items[i]
		for _, a := range hcp.Status.Certificates.Authorities {
			out <- prometheus.MustNewConstMetric(authorityExpiry, prometheus.GaugeValue, float64(a.Expires.Unix()), hcp.Namespace, hcp.Name, a.Name)
		}
		if leaf := hcp.Status.Certificates.EarliestLeaf; leaf != nil {
			out <- prometheus.MustNewConstMetric(leafExpiry, prometheus.GaugeValue, float64(leaf.Expires.Unix()), hcp.Namespace, hcp.Name)
		}
	}
}
