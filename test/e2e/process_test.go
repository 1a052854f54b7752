//go:build e2e

package e2e

import (
	"slices"

	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
)

// processHere returns a program of an app's pod on the test's own node, with that pod.
func (p *hosted) processHere(g Gomega, app, program string) (procfs.Proc, corev1.Pod) {
	processes, err := procfs.AllProcs()
	g.Expect(err).NotTo(HaveOccurred())
	pods := p.pods(g, app)
	for _, process := range processes {
		args, _ := process.CmdLine() // it may have ended
		variables, _ := process.Environ()
		for _, pod := range pods {
			if len(args) > 0 && args[0] == program && slices.Contains(variables, "HOSTNAME="+pod.Name) {
				return process, pod
			}
		}
	}
	g.Expect(false).To(BeTrue(), "none of the %d pods of %s runs %s on this node", len(pods), app, program)
	return procfs.Proc{}, corev1.Pod{}
}
