package credentials_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestRotationRestartsOnlyThoseThatMustKnow(t *testing.T) {
	for name, want := range map[string]map[string]int{
		"root-ca":                   {"apiserver": 3, "manager": 3},
		"front-proxy-signer":        {"apiserver": 3},
		"etcd-signer":               {"apiserver": 1, "etcd-0": 2, "etcd-1": 2, "events": 2},
		"etcd-metrics-signer":       {},
		"etcd-peer-signer":          {"etcd-0": 2, "etcd-1": 2},
		"etcd-events-server-signer": {"apiserver": 2, "events": 2},
	} {
		w := newWorld(t).start()
		before := w.state.Set
		w.ask("1", name)
		w.finish()
		w.Expect(w.restarts()).To(Equal(want), name)
		w.Expect(w.status(name).Request.Phase).To(Equal(v1alpha1.RequestSucceeded))
		w.expectGone(before, name)
	}
}

func TestRotationOfAllSurvivesACrashAtEachWrite(t *testing.T) {
	w := newWorld(t).start()
	before := w.state.Set
	var writes int
	w.store.crash = func() bool { writes++; return writes%2 == 1 }
	w.ask("1", w.names()...)
	w.finish()
	w.Expect(writes).To(BeNumerically(">", 100))
	w.expectGone(before, w.names()...)
	w.Expect(w.restarts()).To(HaveKeyWithValue("events", 2), "the authorities share the restarts")

	writes = 0
	w.settle()
	w.Expect(writes).To(BeZero(), "a request is answered once")
}

func TestRootAwaitsConfirmation(t *testing.T) {
	w := newWorld(t).start()
	api, first := dir.APIServer(w.plane).Serving, w.state.Set
	works := func(user credentials.Set) error {
		admin, now := pairIn(credentials.Admin.Name), w.state.Set
		return errors.Join(
			accepts(file(now, api.CA), file(user, admin.Cert), file(user, admin.Key), w.now),
			accepts(file(user, dir.ControllerManager().Trust), file(now, api.Cert), file(now, api.Key), w.now))
	}
	for _, request := range []string{"1", "2"} {
		w.ask(request, plane.RootCA)
		w.settle() // in the second round, the first one's confirmation is still there
		w.Expect(w.status(plane.RootCA).Rotation.Phase).To(Equal(v1alpha1.RotationAwaitingConfirmation))
		waiting := w.state.Set
		w.Expect(works(first)).To(Succeed())
		w.Expect(works(waiting)).To(Succeed())
		w.finish()
		w.Expect(works(first)).NotTo(Succeed())
		w.Expect(works(waiting)).To(Succeed())
		w.Expect(waiting["cluster-signer"]).To(Equal(w.state.Set["cluster-signer"]), "kubelets that renewed during the wait stay")
		first = w.state.Set
	}
}

func TestRotationWaitsForScrapersAndForTheHostedAPI(t *testing.T) {
	w := newWorld(t).start()
	run := func(seen credentials.Observation) {
		for range 10 {
			w.Expect(w.sync()).To(Succeed())
			w.state.Advance(&w.plane.Record.Trust, w.annotations, seen)
		}
	}
	w.ask("1", plane.EtcdMetricsSigner, plane.FrontProxySigner)
	run(credentials.Observation{TakenUp: true, Scraped: true})
	w.Expect(w.plane.Record.Trust.Rotation(plane.EtcdMetricsSigner).Step).To(Equal(record.TrustBoth))
	w.Expect(w.plane.Record.Trust.Rotation(plane.FrontProxySigner).Step).To(Equal(record.Tidy))
	w.now = w.now.Add(2 * time.Minute)
	run(credentials.Observation{TakenUp: true, Scraped: true, Published: true})
	w.Expect(w.plane.Record.Trust.Rotating()).To(BeFalse())
}

func TestRequestsOfANewPlaneAreMetByItsAuthorities(t *testing.T) {
	w := newWorld(t).start()
	w.ask(strings.Repeat("long", 100), plane.RootCA)
	w.state.AnswerAsNew(&w.plane.Record.Trust, w.annotations)
	w.settle()
	w.Expect(w.restarts()).To(BeEmpty())
	w.Expect(w.status(plane.RootCA).Request.Phase).To(Equal(v1alpha1.RequestSucceeded))
}

func TestAuthorityThatDisagreesWithTheRecordIsNotUsed(t *testing.T) {
	w := newWorld(t).start()
	old := w.state.Set[plane.RootCA]
	w.ask("1", plane.RootCA)
	w.finish()
	w.store.items[plane.RootCA] = old
	w.Expect(w.sync()).To(MatchError(ContainSubstring("the plane's record says")))
}

func TestEndOfAnAuthorityIsReportedAndCanBeCured(t *testing.T) {
	w := newWorld(t).start()
	began := w.now
	reasons := func(years, months int) (reasons []string) {
		w.now = began.AddDate(years, months, 0)
		w.Expect(w.sync()).To(Succeed())
		for _, trouble := range w.state.Troubles(w.annotations) {
			reasons = append(reasons, trouble.Reason)
		}
		return slices.Compact(reasons)
	}
	w.Expect(reasons(9, 5)).To(BeEmpty())
	w.Expect(reasons(9, 7)).To(ConsistOf("AuthorityExpiring"))
	w.Expect(reasons(10, 1)).To(ConsistOf("AuthorityExpired"))
	w.Expect(w.state.RenewAt).To(BeZero())
	w.ask("1", append(w.names(), "misspelt")...)
	for range 2 {
		w.state.Advance(&w.plane.Record.Trust, w.annotations, credentials.Observation{})
		w.Expect(w.sync()).To(Succeed())
	}
	w.start().finish()
	w.Expect(reasons(10, 1)).To(ConsistOf("UnknownAuthority"))
}

func TestLeafLifetime(t *testing.T) {
	w := newWorld(t).start()
	w.plane.Spec.Certificates = testshard.Plane(t, "certificates: {leafLifetime: 3h}").Spec.Certificates
	w.settle()
	w.Expect(w.state.RenewAt).To(BeTemporally("~", w.now.Add(2*time.Hour), time.Second))
	w.Expect(w.state.Status(nil, w.observed()).EarliestLeaf.ExpirationTime.Time).To(BeTemporally("~", w.now.Add(3*time.Hour), time.Second))
	w.now = w.state.RenewAt
	w.Expect(w.sync()).To(Succeed())
	w.Expect(w.state.RenewAt).To(BeTemporally("==", w.now.Add(2*time.Hour)))
	w.Expect(w.lagging()).To(BeEmpty(), "a renewal restarts nothing")
	w.Expect(w.restarts()).To(BeEmpty())
}
