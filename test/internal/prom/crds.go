package prom

import (
	"strings"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/shardplane/shardplane/test/internal/schemaless"
)

// CRDs define the kinds of Prometheus Operator that Shardplane makes. They have no schemas; decoding
// into its types checks the fields.
func CRDs() (crds []*apiextensionsv1.CustomResourceDefinition) {
	for _, kind := range []string{monitoringv1.ServiceMonitorsKind, monitoringv1.PrometheusRuleKind} {
		crds = append(crds, schemaless.CRD(monitoringv1.SchemeGroupVersion.Group, kind, strings.ToLower(kind)+"s"))
	}
	return crds
}
