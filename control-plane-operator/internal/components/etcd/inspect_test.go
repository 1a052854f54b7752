package etcd

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestTheQuotaOfEveryRevisionIsKnown(t *testing.T) {
	g, template := NewWithT(t), &corev1.PodTemplateSpec{}
	template.Spec.InitContainers = []corev1.Container{{Args: []string{"--shard=a", "--quota-bytes=2"}}}
	g.Expect(Quota(template)).To(BeEquivalentTo(2))
	template.Annotations = map[string]string{quotaAnnotation: "8"}
	g.Expect(Quota(template)).To(BeEquivalentTo(8))
}
