package status

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

// Usage is what a plane takes, which its resource does not say.
type Usage struct {
	// Fullest names the shard whose largest member is nearest to its quota, if any has answered.
	Fullest string
	Percent int64
	// Requests are those of the pods that run, add-ons too.
	Requests corev1.ResourceList
}

// NoteShard takes the shard for the fullest if it is.
func (u *Usage) NoteShard(s Shard) {
	for _, m := range s.Members {
		if m.DBSize == 0 || s.QuotaBytes == 0 {
			continue
		}
		if percent := m.DBSize * 100 / s.QuotaBytes; u.Fullest == "" || percent > u.Percent {
			u.Fullest, u.Percent = s.Name, percent
		}
	}
}

func (s Summary) wideCells(now time.Time) string {
	u, cells := s.Usage, []string{blank, blank, blank, size(s.Usage.Requests.Memory().Value())}
	if u.Fullest != "" {
		cells[0] = fmt.Sprintf("%d%% %s", u.Percent, u.Fullest)
	}
	if !s.LastBackup.IsZero() {
		cells[1] = duration.HumanDuration(now.Sub(s.LastBackup.Time))
	}
	if cpu := u.Requests.Cpu(); !cpu.IsZero() {
		cells[2] = cpu.String()
	}
	return strings.Join(cells, "\t")
}
