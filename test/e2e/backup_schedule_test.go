//go:build e2e

package e2e

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/support/shard"
)

// routine is a plane that is backed up to a claim.
type routine struct {
	*vault
	// url is the backup that waited for a move, and saved is what it must have.
	url   string
	saved ledger
}

const (
	onClaim = "pvc://backups"
	// often leaves a backup time enough to be on schedule, and seldom is every 29th of February.
	often, seldom = "@every 15s", "0 0 29 2 *"
	browser       = "browser"
)

// provideClaim makes the claim, and a pod that sees it as a backup's does.
func (p *hosted) provideClaim(g Gomega) {
	g.Expect(kube.Create(p.ctx, &corev1.PersistentVolumeClaim{ObjectMeta: p.meta("backups"), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}})).To(Succeed())
	pod := restrictedPod(p.ns, browser, corev1.Container{
		Image: busybox, Command: []string{"sleep", "inf"}, VolumeMounts: []corev1.VolumeMount{{Name: "backups", MountPath: "/backups"}},
	})
	pod.Spec.Containers[0].SecurityContext.RunAsUser, pod.Spec.TerminationGracePeriodSeconds = new(int64(65532)), new(int64(1))
	// Kubelet gives a local volume to the group of the first pod that mounts it.
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(65532))}
	pod.Spec.Volumes = []corev1.Volume{{Name: "backups", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "backups"}}}}
	g.Eventually(func() error { return kube.Create(p.ctx, pod) }).Should(Succeed()) // once the namespace has its account
}

// inClaim runs a script in the plane's folder.
func (p *hosted) inClaim(g Gomega, script string) string {
	out, err := p.runIn(p.key(browser), "main", "sh", "-ec", "cd "+path.Join("/backups", p.ns, p.hcp.Name)+"; "+script)
	g.Expect(err).NotTo(HaveOccurred())
	return out
}

// onClaim returns the URL of each folder, whole or not.
func (p *hosted) onClaim(g Gomega) (urls []string) {
	for name := range strings.FieldsSeq(p.inClaim(g, "ls")) {
		urls = append(urls, onClaim+path.Join("/", p.ns, p.hcp.Name, name))
	}
	return urls
}

func withSchedule(schedule string) specEdit {
	return func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Backups.Schedule = schedule }
}

func backingUpTo(url string) specEdit {
	return func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Backups.To = url }
}

func (r *routine) keepsTheNewest(g *WithT, p *hosted) {
	p.provideClaim(g)
	p.create(g, backingUpTo(onClaim), func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Backups.Recipients, spec.Backups.Keep = []string{r.recipient}, 2
	})
	p.awaitSettled(g)
	requested, err := p.command("backup create")
	g.Expect(err).NotTo(HaveOccurred())

	p.edit(g, withSchedule(often))
	g.Eventually(func(g Gomega) {
		scheduled := slices.DeleteFunc(p.events(g, "BackupSucceeded"), func(url string) bool { return url == requested })
		g.Expect(len(scheduled)).To(BeNumerically(">", 2))
		slices.Sort(scheduled)
		g.Expect(p.onClaim(g)).To(ConsistOf(requested, scheduled[len(scheduled)-2], scheduled[len(scheduled)-1]))
	}).Should(Succeed())
	g.Expect(p.events(g, "BackupFailed")).To(BeEmpty())
}

func (r *routine) turnsOverdue(g *WithT, p *hosted) {
	overdue := p.condition(v1alpha1.ConditionBackupOverdue)
	metric := func(value int) OmegaMatcher {
		return ContainSubstring("shardplane_backup_overdue{namespace=%q,plane=%q} %d\n", p.ns, p.hcp.Name, value)
	}
	p.inClaim(g, "chmod a-w .")
	g.Eventually(overdue).Should(MatchRegexp("^True BackupOverdue: .*the last try failed: .*permission denied"))
	g.Eventually(p.operatorMetrics).Should(metric(1))
	g.Eventually(p.events).WithArguments("BackupFailed").Should(ContainElement(ContainSubstring("permission denied")))
	g.Expect(p.onClaim(g)).To(ContainElement(p.backups(g).LastSuccess.URL))
	g.Expect(p.degraded()(g)).To(HavePrefix("False"))

	p.edit(g, backingUpTo("pvc://mistyped"))
	g.Eventually(p.backups).Should(HaveField("Message", ContainSubstring(`"mistyped" not found`)))
	g.Expect(overdue(g)).To(HavePrefix("True"))

	// The correction does not wait for the pod that cannot start.
	p.inClaim(g, "chmod u+w .")
	p.edit(g, backingUpTo(onClaim))
	g.Eventually(overdue).Should(HavePrefix("False"))
	g.Expect(p.backups(g).LastFailure).To(BeNil())
	g.Eventually(p.operatorMetrics).Should(metric(0))
}

func (r *routine) restsBetween(g *WithT, p *hosted) {
	p.edit(g, withSchedule(seldom))
	g.Eventually(p.backups).Should(And(HaveField("Message", ""), HaveField("DueTime.Time", BeTemporally(">", time.Now().Add(time.Minute)))))
	p.expectNoErrand(g)
	p.awaitSettled(g)
	objects, plane := p.objects(g), p.current(g)
	// Longer than the operator's period for a plane that waits.
	g.Consistently(p.objects, 20*time.Second, time.Second).Should(Equal(objects))
	g.Expect(p.current(g)).To(Equal(plane))
}

func (r *routine) waitsForMove(g *WithT, p *hosted) {
	api := p.api(g)
	for _, k := range followed {
		g.Expect(k.write(p.ctx, api, "before-the-move")).To(Succeed())
	}
	r.saved = p.ledger(g, api)
	before, release := p.onClaim(g), p.delay(g, "etcd-leases-0")
	p.edit(g, withShards(leasesAlone()))
	p.awaitMove(g, v1alpha1.MovePreparing)
	wait := p.begin("backup create")
	waiting := HaveField("Request", And(HaveField("Phase", v1alpha1.RequestRunning), HaveField("Message", "a backup waits for the move of kinds to end")))
	g.Eventually(p.backups).Should(waiting)
	g.Consistently(p.backups, 3*time.Second, time.Second).Should(waiting)
	g.Expect(p.onClaim(g)).To(Equal(before))
	release()

	var err error
	r.url, err = wait()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(p.move(g).Phase).To(Equal(v1alpha1.MoveSucceeded))
	var manifest struct{ Backup archive.Manifest }
	g.Expect(json.Unmarshal([]byte(p.inClaim(g, "cat "+path.Join(path.Base(r.url), archive.ManifestName))), &manifest)).To(Succeed())
	g.Expect(manifest.Backup.Shards).To(HaveExactElements(HaveField("Name", shard.Default), HaveField("Name", "leases")))
}

func (r *routine) restoresFromClaim(g *WithT, p *hosted) {
	for _, k := range followed {
		g.Expect(k.write(p.ctx, p.api(g), tooLate)).To(Succeed())
	}
	p.putIdentity(g, r.identity)
	g.Expect(p.command("restore", "--from", r.url, "--identity-secret", identitySecret, "--yes")).To(ContainSubstring("the plane's data was replaced"))
	g.Expect(p.ledger(g, p.api(g))).To(Equal(r.saved))
	p.expectNoErrand(g)
}

func (r *routine) backsUpToDirectory(g *WithT, p *hosted) {
	dir, before := p.t.TempDir(), p.backups(g)
	url, err := p.command("backup create", "--to", dir, "--recipient", r.recipient)
	g.Expect(url, err).To(HavePrefix(dir))
	g.Expect(shardplane(p.ctx, "backup", "verify", url, "--identity", r.identityFile)).To(ContainSubstring("is whole"))
	out, err := shardplane(p.ctx, "backup", "list", dir, "-o", "json")
	g.Expect(err).NotTo(HaveOccurred())
	var listing archive.Listing
	g.Expect(json.Unmarshal(out, &listing)).To(Succeed())
	g.Expect(listing.Backups).To(ConsistOf(HaveField("Shards", ConsistOf(shard.Default, "leases"))))
	g.Expect(p.backups(g)).To(Equal(before), "the operator has no part in it")
}
