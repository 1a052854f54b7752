package operator

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/examples/auditlog/api"
	"github.com/shardplane/shardplane/support/component/componenttest"
	"github.com/shardplane/shardplane/support/pki"
	"github.com/shardplane/shardplane/support/stateful/migration"
)

var name = metav1.ObjectMeta{Namespace: "demo", Name: "audit"}

func TestGolden(t *testing.T) {
	x, size := []byte("x"), new(resource.MustParse("1Gi"))
	secret := credentials{Authority: pki.KeyPair{Cert: x, Key: x}, Serving: pki.KeyPair{Cert: x, Key: x}, ReadToken: x, WriteToken: x, Webhook: x}
	for file, spec := range map[string]api.Spec{
		"testdata/deployment.yaml":  {Workload: api.Deployment, Size: size},
		"testdata/statefulset.yaml": {Workload: api.StatefulSet, Size: size, Replicas: 3, Partition: 2, IngressHost: "audit.example", Gateway: "public"},
	} {
		log := &api.AuditLog{ObjectMeta: name, Spec: spec}
		componenttest.Golden(t, file, builderFor(log), declare(log, "auditlog:1", secret, migration.State{})...)
	}
}

func TestRenewChangesOnlyAnOldCertificate(t *testing.T) {
	g, log, now := NewWithT(t), &api.AuditLog{ObjectMeta: name}, time.Now()
	first, err := renew(log, nil, now)
	g.Expect(err).NotTo(HaveOccurred())
	data := map[string][]byte{
		"ca.crt": first.Authority.Cert, "ca.key": first.Authority.Key, "tls.crt": first.Serving.Cert, "tls.key": first.Serving.Key,
		"read-token": first.ReadToken, "write-token": first.WriteToken,
	}
	g.Expect(renew(log, data, now.AddDate(0, 1, 0))).To(Equal(first))
	later, err := renew(log, data, now.AddDate(0, 11, 0))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(later.Serving).NotTo(Equal(first.Serving))
	later.Serving = first.Serving
	g.Expect(later).To(Equal(first))
}
