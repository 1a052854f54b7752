package record_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestStoredFormOfRotations(t *testing.T) {
	g := NewWithT(t)
	stored, err := os.ReadFile("testdata/trust-1.json")
	g.Expect(err).NotTo(HaveOccurred())
	var trust record.Trust
	g.Expect(json.Unmarshal(stored, &trust)).To(Succeed())
	g.Expect(json.Marshal(trust)).To(MatchJSON(stored))
	g.Expect(trust.Rotation("root-ca")).To(Equal(record.Rotation{
		Authority: "root-ca", Step: record.Await, Since: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
		To: "00112233aabbccdd", Confirmation: "00112233aabbccdd-1893553445",
		Answer: v1alpha1.RequestStatus{Request: "yearly", Phase: v1alpha1.RequestRunning},
	}))
	g.Expect(trust.Rotating()).To(BeTrue())
	trust.SetRotation(record.Rotation{Authority: "root-ca"})
	g.Expect(trust.Rotating()).To(BeFalse())
}
