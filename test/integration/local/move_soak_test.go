//go:build soak

package local_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// An apiserver frees an address that is a minute old and has no Service in its store. One that stands
// by on a copy which has stopped would thus free those of all new Services.
func TestAStoppedMoverCostsNoServiceItsAddress(t *testing.T) {
	const stopped = 2 * time.Minute
	p, failpoints := newPlane(t), t.TempDir()
	p.env = []string{"SHARDPLANE_FAILPOINTS=" + failpoints}
	p.wantShards()
	p.up()
	api := p.api()
	// The apiserver that serves would make a deleted address again, under another UID.
	addresses := map[string]types.UID{}
	create := func() {
		service := nodePortService(fmt.Sprint("service-", len(addresses)), 0)
		// The plane gives the move up and tries again by itself, and a create fails in that move's pause.
		p.Eventually(func() error {
			created, err := api.CoreV1().Services(namespace).Create(p.ctx(), service, metav1.CreateOptions{})
			if err == nil {
				service = created
			}
			return err
		}).Should(Succeed())
		address, err := api.NetworkingV1().IPAddresses().Get(p.ctx(), service.Spec.ClusterIP, metav1.GetOptions{})
		p.Expect(err).NotTo(HaveOccurred())
		addresses[address.Name] = address.UID
	}
	create()

	p.wantShards(shardOf("services", "", "services"))
	p.stopMoverBefore("fencing", failpoints) // an attached `local up` would set the spec back, and so end the danger by itself
	pids := p.pids()
	p.Expect(pids).To(HaveKey("kube-apiserver-aside"))
	for began := time.Now(); time.Since(began) < stopped; time.Sleep(time.Second) {
		create()
	}
	p.Expect(alive(pids["kube-apiserver-aside"])).To(BeFalse())
	if alive(pids["mover"]) {
		p.signal(pids["mover"], syscall.SIGCONT)
	}
	p.up()
	p.Expect(p.keysWith("services", "/services/specs/default/service-")).To(HaveLen(len(addresses)))
	for name, uid := range addresses {
		p.Expect(api.NetworkingV1().IPAddresses().Get(p.ctx(), name, metav1.GetOptions{})).To(HaveField("UID", uid))
	}
	t.Logf("%d Services kept their addresses", len(addresses))
}
