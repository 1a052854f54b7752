package credentials_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// roles has one authority of each kind.
var roles = []string{plane.RootCA, plane.FrontProxySigner, plane.EtcdSigner, plane.EtcdMetricsSigner, "etcd-server-signer", peerSigner}

func (w *world) remove(items ...string) {
	for _, name := range items {
		delete(w.store.items, name)
	}
}

// lose removes authorities with every copy of their keys.
func (w *world) lose(names ...string) {
	for _, name := range names {
		if key := w.store.items[name]["ca.key"]; slices.Equal(key, w.store.items["cluster-signer"]["ca.key"]) {
			w.remove("cluster-signer")
		}
		w.remove(name)
	}
}

// runTo takes a rotation to a step, which no Sync has followed yet.
func (w *world) runTo(name string, step record.RotationStep) {
	w.Eventually(func() record.RotationStep {
		w.Expect(w.sync()).To(Succeed())
		w.state.Advance(&w.plane.Record.Trust, w.annotations, credentials.Observation{TakenUp: true})
		return w.plane.Record.Trust.Rotation(name).Step
	}).WithTimeout(time.Minute).Should(Equal(step))
}

func (w *world) crashAtEachWrite() {
	var writes int
	w.store.crash = func() bool { writes++; return writes%2 == 1 }
}

func (w *world) cutOff() (shards []string) {
	for _, s := range w.plane.Shards {
		if !credentials.CutOff(w.plane.Record.Trust, s).IsZero() {
			shards = append(shards, s.Name)
		}
	}
	return shards
}

func TestAuthorityLostAtRestIsRotated(t *testing.T) {
	for _, name := range newWorld(t).start().names() {
		w := newWorld(t).start()
		before := w.state.Set
		w.lose(name)
		w.Expect(w.sync()).To(Succeed())
		w.Expect(w.state.Troubles(nil)).To(ConsistOf(HaveField("Reason", credentials.ReasonLost)))
		for item, files := range before {
			if strings.HasSuffix(item, "-tls") {
				w.Expect(w.state.Set).To(HaveKeyWithValue(item, files))
			}
		}
		w.Expect(credentials.RootTLS(w.ctx, w.store, w.plane.Shards[0])).NotTo(BeNil())
		w.crashAtEachWrite()
		w.beforePass = func() { w.Expect(w.cutOff()).To(BeEmpty()) }
		w.finish()
		w.expectGone(before, name)
		w.Expect(w.warnings).To(ConsistOf(HavePrefix(name + ": it was lost, so a rotation begins")))
		w.Expect(w.state.Troubles(nil)).To(BeEmpty())
		w.Expect(w.plane.Record.Trust.Rotation(name)).To(And(HaveField("Lost", false), HaveField("Orphans", "")))
	}
}

// A pass takes a step or restarts a process, so this is every state that a rotation goes through.
func TestLossBeforeEachPassOfARotation(t *testing.T) {
	for _, name := range roles {
		for victim, items := range map[string][]string{"old": {name}, "new": {name + "-next"}, "both": {name, name + "-next"}} {
			t.Run(name+"/"+victim, func(t *testing.T) {
				t.Parallel()
				for at, passes := 1, 1; at <= passes; at++ {
					w := newWorld(t).start()
					before := w.state.Set
					passes = 0
					w.beforePass = func() {
						if passes++; passes == at {
							w.lose(items...)
						}
						w.Expect(w.cutOff()).To(BeEmpty())
					}
					w.ask("1", name)
					w.finish()
					w.expectGone(before, name)
					w.Expect(w.status(name).Request.Phase).To(Equal(v1alpha1.RequestSucceeded))
				}
			})
		}
	}
}

func TestLossOfAllAtEachStepSurvivesACrashAtEachWrite(t *testing.T) {
	for _, step := range []record.RotationStep{record.Prepare, record.TrustBoth, record.Reissue, record.DropOld, record.Tidy} {
		t.Run(string(step), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).start()
			before, names := w.state.Set, w.names()
			w.beforePass = func() {
				if w.plane.Record.Trust.Rotation(peerSigner).Step != step {
					return
				}
				for _, name := range names {
					w.lose(name, name+"-next")
				}
				w.beforePass = nil
				w.crashAtEachWrite()
			}
			w.ask("1", names...)
			w.finish()
			w.Expect(len(w.warnings)).To(BeNumerically(">=", len(names)))
			w.expectGone(before, names...)
		})
	}
}

func TestLostRootAwaitsConfirmation(t *testing.T) {
	w := newWorld(t).start()
	before, api, admin := w.state.Set, dir.APIServer(w.plane).Serving, pairIn(credentials.Admin.Name)
	w.remove(plane.RootCA, "cluster-signer", "kube-trust", "kube-controller-manager-kubeconfig", "kube-scheduler-kubeconfig")
	w.outage = true // for the controllers, whose certificates went too
	w.settle()
	w.now = w.now.AddDate(0, 10, 0) // past its renewal
	w.settle()
	w.Expect(w.status(plane.RootCA).Rotation.Phase).To(Equal(v1alpha1.RotationAwaitingConfirmation))
	w.Expect(w.state.Set["kube-apiserver-tls"]).To(Equal(before["kube-apiserver-tls"]))
	w.Expect(accepts(file(w.state.Set, api.CA), file(before, admin.Cert), file(before, admin.Key), w.now)).To(Succeed())

	w.now = w.now.AddDate(0, 3, 0) // past its end
	w.Expect(w.sync()).To(Succeed())
	w.Expect(accepts(file(w.state.Set, api.CA), file(w.state.Set, api.Cert), file(w.state.Set, api.Key), w.now)).To(Succeed())
}

func TestAuthorityIsPutBackFromACopyOfItsKey(t *testing.T) {
	w := newWorld(t)
	w.supply(peerSigner, w.theirAuthority("theirs", w.ecdsaKey(), nil).files)
	before := w.start().state.Set
	w.remove(plane.RootCA, peerSigner, "etcd-trust")
	w.settle()
	w.Expect(w.store.items).To(Equal(before))
	w.Expect(w.restarts()).To(BeEmpty())
	w.Expect(w.warnings).To(ConsistOf(ContainSubstring("put back"), ContainSubstring("put back")))
}

func TestLostCopyOfASuppliedAuthorityWhoseKeyHasChanged(t *testing.T) {
	w := newWorld(t)
	w.supply(peerSigner, w.theirAuthority("theirs", w.ecdsaKey(), nil).files)
	before, next := w.start().state.Set, w.theirAuthority("theirs", w.ecdsaKey(), nil)
	w.supply(peerSigner, next.files)
	w.lose(peerSigner)
	w.crashAtEachWrite()
	w.finish()
	w.expectGone(before, peerSigner)
	w.Expect(w.state.Set[peerSigner]["ca.crt"]).To(Equal(next.files["tls.crt"]))
}

func TestAuthorityThatIsPutBackSignsAgain(t *testing.T) {
	for _, name := range roles {
		for _, step := range []record.RotationStep{record.TrustBoth, record.Reissue, record.DropOld} {
			w := newWorld(t).start()
			before := w.state.Set
			w.lose(name)
			w.beforePass = func() {
				if w.plane.Record.Trust.Rotation(name).Step == step {
					w.store.items[name], w.beforePass = maps.Clone(before[name]), nil
				}
			}
			w.finish()
			w.expectGone(before, name)
			w.Expect(slices.Contains(w.warnings, name+": its key is back, and the rotation goes on")).To(Equal(step != record.DropOld))
		}
	}
}

func TestLossThatCostsAnOutageEndsUnattended(t *testing.T) {
	for _, c := range []struct{ gone, cutOff []string }{
		{[]string{peerSigner, "etcd-trust"}, []string{"default"}},
		{[]string{peerSigner, "etcd-peer-tls"}, []string{"default"}},
		{[]string{plane.EtcdSigner, "etcd-trust", "etcd-events-trust"}, []string{"default", "events"}},
		{[]string{plane.EtcdSigner, "etcd-client-tls"}, nil},
		{[]string{"etcd-server-signer", "etcd-trust", "etcd-ca"}, nil},
		{[]string{plane.FrontProxySigner, "kube-trust"}, nil},
	} {
		w := newWorld(t).start()
		before := w.state.Set
		w.remove(c.gone...)
		w.crashAtEachWrite()
		var cutOff []string
		w.outage, w.beforePass = true, func() { cutOff = append(cutOff, w.cutOff()...) }
		w.finish()
		w.expectGone(before, c.gone[0])
		w.Expect(slices.Compact(slices.Sorted(slices.Values(cutOff)))).To(Equal(c.cutOff), "%v", c.gone)
		w.Expect(w.cutOff()).To(BeEmpty())
	}
}

func TestSharedBundleYieldsOnlyTheLostAuthority(t *testing.T) {
	w := newWorld(t).start()
	old := w.state.Set["etcd-server-signer"]["ca.crt"]
	w.remove("etcd-server-signer", "etcd-trust")
	w.runTo("etcd-server-signer", record.TrustBoth)
	w.Expect(w.plane.Record.Trust.Rotation("etcd-server-signer").Orphans).To(BeEquivalentTo(old))

	w.remove("etcd-trust", "etcd-ca") // the record has it now
	w.finish()
}

func TestLossThatNeedsAPersonWritesNothing(t *testing.T) {
	for want, gone := range map[string][]string{
		"every service account token": {"service-account-key"},
		"lock out every user":         {plane.RootCA, "cluster-signer", "kube-trust", "admin-kubeconfig", "super-admin-kubeconfig", "kube-controller-manager-kubeconfig", "kube-scheduler-kubeconfig"},
		"Secret our-etcd-signer":      {plane.EtcdSigner},
	} {
		w := newWorld(t)
		w.supply(plane.EtcdSigner, w.theirAuthority("theirs", w.ecdsaKey(), nil).files)
		w.start().supply(plane.EtcdSigner, nil)
		w.remove(append(gone, peerSigner)...)
		w.store.crash = func() bool { return true }
		w.Expect(w.sync()).To(And(BeAssignableToTypeOf(&credentials.LostError{}), MatchError(ContainSubstring(want))))
	}
}

func TestMissing(t *testing.T) {
	const next = peerSigner + "-next"
	w := newWorld(t)
	without := func(gone ...string) []string {
		rest := maps.Clone(w.store.items)
		maps.DeleteFunc(rest, func(name string, _ credentials.Files) bool { return slices.Contains(gone, name) })
		names, err := credentials.Missing(w.ctx, rest, w.plane)
		w.Expect(err).NotTo(HaveOccurred())
		return names
	}
	w.Expect(without()).To(BeEmpty(), "a new plane")
	w.start()
	w.Expect(without("etcd-trust", "etcd-peer-tls")).To(BeEmpty())
	w.Expect(without(slices.Collect(maps.Keys(w.store.items))...)).To(ConsistOf(append(w.names(), "service-account-key")))

	w.ask("1", peerSigner)
	w.runTo(peerSigner, record.TrustBoth)
	w.Expect(without(peerSigner, next, "etcd-peer-tls")).To(ConsistOf(peerSigner, next))
	w.lose(peerSigner)
	w.runTo(peerSigner, record.Reissue)
	w.Expect(without()).To(BeEmpty(), "a backup cannot have what was lost before it")
	w.Expect(without(next, "etcd-peer-tls")).To(ConsistOf(next, "etcd-peer-tls"))
	w.runTo(peerSigner, record.DropOld)
	w.Expect(without(next)).To(ConsistOf(next))
	w.Expect(w.sync()).To(Succeed())
	w.Expect(without(next)).To(BeEmpty())
}
