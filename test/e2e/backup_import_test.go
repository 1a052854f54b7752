//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// foreignSnapshot is of a plain etcd under a plain apiserver, with what that had.
func foreignSnapshot(g *WithT, p *hosted) ([]byte, ledger) {
	endpoint := testenv.Etcd(p.t)
	api, err := kubernetes.NewForConfig(testenv.APIServer(p.t, testenv.Options{EtcdURL: endpoint}))
	g.Expect(err).NotTo(HaveOccurred())
	for _, k := range []kind{configMaps, leases, events} {
		g.Eventually(k.write).WithArguments(p.ctx, api, "imported").Should(Succeed()) // once it has its namespaces
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = etcd.Close() }()
	stream, err := etcd.SnapshotWithVersion(p.ctx)
	g.Expect(err).NotTo(HaveOccurred())
	snapshot, err := io.ReadAll(stream.Snapshot)
	g.Expect(err).NotTo(HaveOccurred())
	return snapshot, p.ledger(g, api)
}

func (j *journey) isImported(g *WithT, p *hosted) {
	const object = "theirs/snapshot.db"
	snapshot, theirs := foreignSnapshot(g, p)
	g.Expect(j.s3.Client.Client.PutObject(p.ctx, j.s3.Bucket, object, bytes.NewReader(snapshot), int64(len(snapshot)), minio.PutObjectOptions{})).Error().NotTo(HaveOccurred())
	presigned, err := j.s3.Client.PresignedGetObject(p.ctx, j.s3.Bucket, object, time.Hour, nil)
	g.Expect(presigned, err).To(HaveField("Scheme", "https"))

	p.putSecret(g, "authority", map[string][]byte{"ca.crt": j.s3.CA})
	p.create(g, withShards(leasesAlone(), inMemory(apart("events", "events"))), func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Etcd.Managed.Storage.RestoreSnapshotURL, spec.Restore = []string{presigned.String()}, &v1alpha1.Restore{SecretName: "authority"}
	})
	p.awaitSettled(g)
	g.Expect(p.condition(v1alpha1.ConditionEtcdSnapshotRestored)(g)).To(HavePrefix("True"))
	g.Expect(yaml.Marshal(p.current(g).Status)).To(And(ContainSubstring(object), Not(ContainSubstring("Signature"))))
	g.Expect(theirs).To(HaveLen(len(followed)))
	g.Expect(theirs.lackingIn(p.ledger(g, p.api(g)))).To(BeEmpty())
	for home, k := range map[string]kind{"default": configMaps, "leases": leases, "events": events} {
		g.Expect(countKeys(p.ctx, p.etcd(g, home), 0, "/registry/"+k.prefix+"/default/imported")).To(BeEquivalentTo(1), home)
	}
	p.expectNoErrand(g)
	p.expectNothingLeft(g)
	j.kept = theirs
}
