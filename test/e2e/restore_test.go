//go:build e2e

package e2e

import (
	"math/rand/v2"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/shard"
)

// snapshot copies a member's data as a volume snapshot would have it: the log is no older than the database.
const snapshot = `mkdir -p snapshot/member; cp -a data/identity.json snapshot; cp -a data/member/snap data/member/wal snapshot/member`

func comesBackFromABackup(g *WithT, p *hosted) {
	p.given(g)
	oldLogin, authorities := p.adminLogin(g), p.authorityIDs(g)
	// The newest is neither first nor last, and the other two would have a quorum without it.
	var kept []func(Gomega) bool
	for _, name := range []string{"etcd-leases-2", "etcd-leases-0", "etcd-leases-1", "etcd-0"} {
		kept = append(kept, p.mark(g, leases))
		p.beside(g, name, snapshot)
	}
	backup, err := testshard.Backup(p.ctx, kube, p.ns)
	g.Expect(err).NotTo(HaveOccurred())
	old, oldDefault := p.whole(g, edited)[0], p.whole(g, shard.Default)[0]
	template := p.pod(g, "etcd-0")

	g.Expect(kube.Delete(p.ctx, p.current(g))).To(Succeed())
	g.Eventually(func() error { return kube.Get(p.ctx, p.key(p.hcp.Name), &v1alpha1.HostedControlPlane{}) }).Should(MatchError(ContainSubstring("not found")))
	volumes := p.rollBackVolumes(g, template)
	g.Expect(testshard.Erase(p.ctx, kube, p.ns)).To(Succeed())
	for _, volume := range volumes {
		patchVolume(g, p, volume, `{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}`)
		defer patchVolume(g, p, volume, `{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`)
	}

	rand.New(rand.NewPCG(1, 0)).Shuffle(len(backup), func(i, j int) { backup[i], backup[j] = backup[j], backup[i] })
	g.Expect(backup.Restore(p.ctx, kube, v1alpha1.Kind)).To(Succeed())
	g.Eventually(p.degraded()).Should(HavePrefix("True RecordLost"))
	// Kubernetes itself would give a StatefulSet that came before them new claims.
	g.Expect(backup.Restore(p.ctx, kube, "PersistentVolumeClaim")).To(Succeed())
	g.Expect(backup.Restore(p.ctx, kube)).To(Succeed())

	p.awaitComplete(g)
	p.awaitIncarnation(g, edited, old)
	p.awaitIncarnation(g, shard.Default, oldDefault)
	g.Expect([]bool{kept[0](g), kept[1](g), kept[2](g), kept[3](g)}).To(Equal([]bool{true, true, true, false}))
	g.Expect(p.authorityIDs(g)).To(Equal(authorities))
	g.Expect(p.tryLogin(oldLogin)).To(Succeed())
}

// rollBackVolumes puts each snapshot in its data's place, and returns the volumes, which outlive their claims now.
func (p *hosted) rollBackVolumes(g *WithT, like *corev1.Pod) (volumes []string) {
	var claims corev1.PersistentVolumeClaimList
	g.Expect(kube.List(p.ctx, &claims, client.InNamespace(p.ns))).To(Succeed())
	for _, claim := range claims.Items {
		volumes = append(volumes, claim.Spec.VolumeName)
		patchVolume(g, p, claim.Spec.VolumeName, `{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`)
		g.Expect(kube.Create(p.ctx, &corev1.Pod{ObjectMeta: p.meta(claim.Name), Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, SecurityContext: like.Spec.SecurityContext, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers: []corev1.Container{{
				Name: "main", Image: busybox, Command: []string{"sh", "-ec", "cd /volume; rm -r data; mv snapshot data"},
				SecurityContext: like.Spec.Containers[0].SecurityContext, VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/volume"}},
			}},
			Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}}},
		}})).To(Succeed())
	}
	for _, claim := range claims.Items {
		g.Eventually(func(g Gomega) corev1.PodPhase { return p.pod(g, claim.Name).Status.Phase }).Should(Equal(corev1.PodSucceeded))
	}
	return volumes
}

func patchVolume(g Gomega, p *hosted, name, patch string) {
	volume := &corev1.PersistentVolume{}
	volume.Name = name
	g.Expect(kube.Patch(p.ctx, volume, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}
