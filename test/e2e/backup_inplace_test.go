//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

func fromS3(url string) []string {
	return []string{"--from", url, "--store-secret", storeSecret, "--identity-secret", identitySecret, "--yes"}
}

// damage flips a bit in the part of a backup that holds a shard, and returns the part's name.
func (v *vault) damage(g Gomega, p *hosted, url, shard string) string {
	store, folder := v.s3.Client.Client, strings.TrimPrefix(url, "s3://"+v.s3.Bucket+"/")+"/"
	var part minio.ObjectInfo
	g.Expect(slices.Collect(store.ListObjectsIter(p.ctx, v.s3.Bucket, minio.ListObjectsOptions{Prefix: folder}))).
		To(ContainElement(HaveField("Key", MatchRegexp(shard+"[^/]*$")), &part))
	object, err := store.GetObject(p.ctx, v.s3.Bucket, part.Key, minio.GetObjectOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	data, err := io.ReadAll(object)
	g.Expect(err).NotTo(HaveOccurred())
	data[len(data)/2] ^= 1
	g.Expect(store.PutObject(p.ctx, v.s3.Bucket, part.Key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})).Error().NotTo(HaveOccurred())
	return strings.TrimPrefix(part.Key, folder)
}

// expectUntouched fails if an attempt replaces a pod, a volume or an object.
func (d *disaster) expectUntouched(g *WithT, p *hosted, attempt func()) {
	state := func() []any {
		rec := p.savedRecord(g)
		apps := []string{"kube-apiserver"}
		for _, s := range rec.Shards {
			apps = append(apps, s.Built().Names().Workload)
		}
		return []any{rec.Layout, p.uids(g, apps...), p.allClaims(g), p.ledger(g, d.admin)}
	}
	before := state()
	attempt()
	p.expectNoErrand(g)
	p.awaitSettled(g)
	g.Expect(state()).To(Equal(before))
}

func (p *hosted) allClaims(g Gomega) map[string]types.UID {
	claims := p.claimUIDs(g, shard.Default)
	maps.Copy(claims, p.claimUIDs(g, "maps"))
	return claims
}

func (d *disaster) damageChangesNothing(g *WithT, p *hosted) {
	url := d.backUp(g, p)
	part := d.damage(g, p, url, "maps")
	g.Expect(configMaps.write(p.ctx, d.admin, "after-the-damaged")).To(Succeed())
	d.expectUntouched(g, p, func() {
		g.Expect(p.command("restore", fromS3(url)...)).Error().To(MatchError(And(ContainSubstring(part), ContainSubstring("the plane is as it was"))))
	})
	g.Eventually(p.events).WithArguments(v1alpha1.ReasonRestoreFailed).Should(ContainElement(ContainSubstring(part)))
}

// restoresInPlace takes the first backup, whose layout is not the plane's.
func (d *disaster) restoresInPlace(g *WithT, p *hosted) {
	d.writeOn(g, p)
	d.spent = p.current(g).Status.Restore.Confirmation
	old, release := p.allClaims(g), p.delay(g, "etcd2-maps-2")
	g.Expect(old).To(HaveLen(4))
	oldLeft := func(g Gomega) int {
		claims := p.allClaims(g)
		maps.DeleteFunc(claims, func(name string, uid types.UID) bool { return old[name] != uid })
		return len(claims)
	}
	former := p.savedRecord(g).Layout
	expectControllersEnded := p.watchControllers(g, func(rec *record.Record) bool { return rec.Layout != former })
	wait := p.begin("restore", fromS3(d.url)...)

	// The late founder must get its seed from a reader that has begun again.
	p.awaitTwoFounders(g, "etcd2-maps")
	p.crash(g, client.MatchingLabels{"app": restoreName})
	p.killOperator(g)
	d.expectWrittenOn(g, p)
	g.Expect(oldLeft(g)).To(Equal(len(old)))
	release()

	expectControllersEnded()
	g.Eventually(oldLeft).WithPolling(closely).Should(BeNumerically("<", len(old)))
	g.Expect(p.ledger(g, p.api(g))).NotTo(HaveKey(HaveSuffix(tooLate)), "the restored data serves before an old claim goes")
	g.Expect(wait()).To(ContainSubstring("the plane's data was replaced"))
	g.Eventually(oldLeft).Should(BeZero())
	p.awaitSettled(g)
	d.expectRestored(g, p)
}

func (d *disaster) staleRequestIsRefused(g *WithT, p *hosted) {
	d.writeOn(g, p)
	request, err := json.Marshal(v1alpha1.RestoreRequest{
		Restore: v1alpha1.Restore{From: d.url, SecretName: storeSecret, IdentitySecretName: identitySecret}, Confirm: d.spent,
	})
	g.Expect(err).NotTo(HaveOccurred())
	d.expectUntouched(g, p, func() {
		hcp := p.current(g)
		patch := client.MergeFrom(hcp.DeepCopy())
		metav1.SetMetaDataAnnotation(&hcp.ObjectMeta, v1alpha1.RestoreRequestAnnotation, string(request))
		g.Expect(kube.Patch(p.ctx, hcp, patch)).To(Succeed())
		g.Eventually(p.current).Should(HaveField("Status.Restore", And(HaveField("Request", restore.RequestID(string(request))),
			HaveField("Phase", v1alpha1.RequestFailed), HaveField("Message", ContainSubstring("confirm is not status.restore.confirmation")))))
	})
}

func (d *disaster) movesAfterwards(g *WithT, p *hosted) {
	before := p.ledger(g, d.admin)
	p.edit(g, withShards(apart("maps", "configmaps"), leasesAlone()))
	p.awaitMove(g, v1alpha1.MoveSucceeded)
	p.awaitSettled(g)
	g.Eventually(p.ledger).WithArguments(d.admin).Should(Equal(before))
	g.Expect(leases.write(p.ctx, d.admin, "moved")).To(Succeed())
	g.Expect(p.listVersions(g, d.admin)[1]).To(BeNumerically(">", d.highest), "the version of Leases")
	d.mirror.expectCurrent(g, p)
	p.expectNothingLeft(g)
}
