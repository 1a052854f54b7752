//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

func TestARestoreRepairsOwners(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	v := newVault(t)
	newHosted(t, "testdata/small.yaml").live(t, []step{{name: "keeps a Secret whose owner was left out", run: v.keepsDependents}})
}

func (v *vault) keepsDependents(g *WithT, p *hosted) {
	p.create(g, withShards(inMemory(apart("events", "events")), inMemory(apart("leases", leasesKind))))
	v.admit(g, p)
	p.awaitSettled(g)
	api := p.api(g).CoreV1()
	event, err := api.Events(guestNamespace).Create(p.ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "owner"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: guestNamespace, Name: "none"},
	}, metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	create := func(name string) error {
		_, err := api.Secrets(guestNamespace).Create(p.ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			// The API refuses an Event as an owner only under its other name.
			Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "events.k8s.io/v1", Kind: "Event", Name: event.Name, UID: event.UID}},
		}}, metav1.CreateOptions{})
		return err
	}
	get := func(name string) (*corev1.Secret, error) {
		return api.Secrets(guestNamespace).Get(p.ctx, name, metav1.GetOptions{})
	}
	g.Expect(create("dependent")).To(Succeed())
	url := v.backUp(g, p)
	g.Expect(p.backups(g).LastSuccess.LeftOut).To(And(HavePrefix("events, which are in memory"), Not(ContainSubstring("leases"))))

	repaired := ContainSubstring("Secret %s/dependent (owned by Event/owner)", guestNamespace)
	g.Expect(p.command("restore", fromS3(url)...)).To(repaired)
	g.Eventually(p.events).WithArguments("Restored").Should(ContainElement(repaired))
	p.awaitSettled(g)

	// One that was not repaired shows that the collector runs.
	api = p.api(g).CoreV1()
	g.Expect(create("control")).To(Succeed())
	g.Eventually(func() error {
		_, err := get("control")
		return err
	}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	g.Expect(get("dependent")).To(And(
		HaveField("OwnerReferences", BeEmpty()), HaveField("Annotations", HaveKey(v1alpha1.RemovedOwnersAnnotation))))
}
