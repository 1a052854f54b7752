package router

import (
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/raft/v3"
)

func TestOnlyALostRequestIsRepeated(t *testing.T) {
	for err, want := range map[error]bool{
		nil: false, rpctypes.ErrGRPCNoSpace: false, rpctypes.ErrGRPCCompacted: false, rpctypes.ErrGRPCRequestTooManyRequests: false,
		rpctypes.ErrTooManyRequests: false, // which is how a member sends it
		raft.ErrProposalDropped:     true, rpctypes.ErrGRPCTimeout: true, rpctypes.ErrGRPCStopped: true,
	} {
		NewWithT(t).Expect(broken(err)).To(Equal(want), "%v", err)
	}
}
