package supervisor

import (
	"context"
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// controllerRole runs kube-controller-manager or kube-scheduler.
type controllerRole struct {
	s    *supervisor
	name string
}

func (r controllerRole) wanted(want *desired) bool { return !r.s.controllersHeld && !want.Quiesced() }

// prepare gives up the Lease of the last process, which has ended. The next would otherwise stand
// idle until it expires. On an etcd that is not ours, the holder may be someone else's process.
func (r controllerRole) prepare(ctx context.Context, want *desired) (*exec.Cmd, error) {
	if api, err := want.API(); err == nil && want.Managed() {
		// A failure costs only the wait, and a new plane has no Lease.
		_, _ = api.CoordinationV1().Leases(metav1.NamespaceSystem).Patch(ctx, r.name,
			types.MergePatchType, []byte(`{"spec":{"holderIdentity":""}}`), metav1.PatchOptions{})
	}
	return exec.Command(want.release.Programs[r.name], want.Flags(r.name)...), nil
}

func (r controllerRole) settle(ctx context.Context, want *desired) error {
	return want.Probe(ctx, r.name)
}

func (s *supervisor) StopControllers(context.Context) (left string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.controllersHeld = true
	for _, u := range s.controllers {
		if u.run != nil {
			s.end(u, "once the data has been replaced")
			left = u.name
		}
	}
	return left, nil
}
