package memberpod

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestListenIPFollowsThePod(t *testing.T) {
	g := NewWithT(t)
	g.Expect((&Pod{IP: "10.244.1.7"}).ListenIP()).To(Equal("0.0.0.0"))
	g.Expect((&Pod{IP: "fd00:10:244::7"}).ListenIP()).To(Equal("::"))
	g.Expect((&Pod{}).ListenIP()).Error().To(MatchError(ContainSubstring("POD_IP")))
}
