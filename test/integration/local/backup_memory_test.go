package local_test

import (
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
)

const leasesInMemory = "{name: leases, replicas: 1, storage: {type: EmptyDir}, resources: [{apiGroup: coordination.k8s.io, resource: leases}]}"

func TestABackupHasEveryKindInMemoryButEvents(t *testing.T) {
	t.Parallel()
	const unacknowledged = "storage: {type: EmptyDir}"
	eventsInMemory := shardOf("events", unacknowledged, "events")
	p := planeOf(t, eventsInMemory, leasesInMemory, shardOf("vault", inMemory, "secrets"))
	const outlast = "{flags: {leader-elect-lease-duration: 4m, leader-elect-renew-deadline: 3m}}"
	p.say("configuration: {controllerManager: " + outlast + ", scheduler: " + outlast + "}")
	p.up()
	// This is a plane from before a new one had to acknowledge them.
	p.wantShards(eventsInMemory, leasesInMemory, shardOf("vault", unacknowledged, "secrets"))
	p.up()
	p.add("kept")
	key, store, want := p.newKey(), t.TempDir(), p.objects()
	delete(want, "events/kept")
	backUp := func(shards []string, more ...string) (url, notes string) {
		t.Helper()
		backup := p.begin(p.command(key.backupArgs(store, more...)...))
		url = backup.result()
		p.Expect(p.list(store)).To(ContainElement(And(HaveField("URL", url), HaveField("Shards", ConsistOf(shards)))))
		return url, string(backup.stderr.Contents())
	}
	url, notes := backUp([]string{"default", "leases", "vault"})
	p.Expect(notes).To(ContainSubstring("note: the backup has no events, which are in memory"))
	_, notes = backUp([]string{"default", "events", "leases", "vault"}, "--include-memory")
	p.Expect(notes).NotTo(ContainSubstring("has no"))

	t.Log("it fails without the Secrets")
	vault, leases := p.member("etcd-vault-0").PID, p.member("etcd-leases-0").PID
	p.freeze(vault)
	p.Expect(p.fails(key.backupArgs(store)...)).To(ContainSubstring("shard vault: no member is known to have every write"))
	p.signal(vault, syscall.SIGCONT)

	t.Log("it goes on without the Leases, and says so")
	p.freeze(leases)
	_, notes = backUp([]string{"default", "vault"})
	p.signal(leases, syscall.SIGCONT)
	p.Expect(notes).To(ContainSubstring("leases.coordination.k8s.io, as shard leases was down"))
	p.down()

	t.Log("a new plane may keep in memory what the backup's did, and no more")
	q := planeOf(t, shardOf("vault", unacknowledged, "secrets", "configmaps"))
	q.Expect(q.upFails(key.opening(url)...)).To(MatchRegexp("allowDataLoss: .*in memory, configmaps would be lost"))
	q.spec = q.begin(q.untargeted("backup", "spec", url, "--identity", key.file)).result()
	q.Expect(q.spec).NotTo(ContainSubstring("allowDataLoss"))
	q.up(key.opening(url)...)
	q.Expect(q.objects()).To(Equal(want))
	q.expectSecretsRead()
}
