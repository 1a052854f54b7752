package pod

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestPodsRunAsTheNamespaceSays(t *testing.T) {
	for _, c := range []struct {
		users, groups string
		want          RunAs
	}{
		{"", "", RunAs{65532, 65532}},
		{"1000620000/10000", "", RunAs{1000620000, 1000620000}},
		{"5000-5999", "7000/10,9000/10", RunAs{5000, 7000}},
		{"0/10", "", RunAs{65532, 65532}},
		{"4294967296/10", "staff", RunAs{65532, 65532}},
	} {
		var namespace corev1.Namespace
		namespace.Annotations = map[string]string{userRange: c.users, groupRange: c.groups}
		NewWithT(t).Expect(AssignedIn(&namespace).orDefault()).To(Equal(c.want), "%+v", c)
	}
}
