package status

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

func TestTheWideTable(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	var hcp v1alpha1.HostedControlPlane
	bare := Summarize(&hcp)
	hcp.Status.Backups.LastSuccess = &v1alpha1.BackupOutcome{Time: metav1.NewTime(now.Add(-5 * time.Hour))}
	used := Summarize(&hcp)
	bare.Usage, used.Usage = &Usage{}, &Usage{Requests: corev1.ResourceList{"cpu": resource.MustParse("1500m"), "memory": resource.MustParse("3Gi")}}
	used.Usage.NoteShard(Shard{Name: "default", QuotaBytes: 1000, Members: []Member{{DBSize: 300}}})
	used.Usage.NoteShard(Shard{Name: "events", QuotaBytes: 100, Members: []Member{{}, {DBSize: 81}, {DBSize: 10}}})
	used.Usage.NoteShard(Shard{Name: "unmanaged"})

	var out strings.Builder
	g.Expect(Fleet{used, bare}.WriteText(&out, now)).To(Succeed())
	g.Expect(out.String()).To(MatchRegexp(`FULLEST QUOTA +BACKUP AGE +CPU REQUESTS +MEMORY REQUESTS\n.* 81% events +5h +1500m +3.0 GiB\n.*( +-){4}\n$`))
}
