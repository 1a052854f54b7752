package conditions

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

func TestPlaneThatIsNotActedOnStillWarnsOfExpiry(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	after := func(hours int) Facts {
		leaf := &v1alpha1.LeafStatus{Name: "etcd-client-tls", RenewalTime: metav1.NewTime(now.Add(2 * time.Hour)), ExpirationTime: metav1.NewTime(now.Add(4 * time.Hour))}
		return Facts{Certificates: Certificates{Now: now.Add(time.Duration(hours) * time.Hour), Last: v1alpha1.CertificatesStatus{EarliestLeaf: leaf}}}
	}
	g.Expect(certificatesFailing(after(1))).To(BeNil())
	g.Expect(certificatesFailing(after(3))).To(HaveField("Reason", "RenewalOverdue"))
	g.Expect(certificatesExpired(after(3))).To(BeNil())
	g.Expect(certificatesExpired(after(5))).To(HaveField("Message", HavePrefix("etcd-client-tls expires at")))
}
