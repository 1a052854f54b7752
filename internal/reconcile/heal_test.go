package reconcile

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// silentServer is a Runtime with one apiserver of the first set, which does not answer.
type silentServer struct{ Runtime }

func (silentServer) Programs(context.Context, *record.Record, Source) (observed.Programs, error) {
	return observed.Programs{Instances: []observed.Instance{{Program: kubebin.APIServer, ServerSet: 1, Since: time.Now()}}}, nil
}

func (silentServer) API(context.Context, observed.Instance) (API, error) {
	return nil, errors.New("it does not answer")
}

func TestCachesAreAskedOfTheAPIServersThatAMoveHasKept(t *testing.T) {
	var h healing
	h.runtime, h.record = silentServer{}, &record.Record{Layout: 2, Servers: 1}
	NewWithT(t).Expect(h.CachesCurrent(t.Context())).Error().To(MatchError(ContainSubstring("it does not answer")))
}
