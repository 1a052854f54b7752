package pod

import (
	"cmp"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// OpenShift gives each namespace a range of users and of groups, and by default admits no others.
const (
	userRange  = "openshift.io/sa.scc.uid-range"
	groupRange = "openshift.io/sa.scc.supplemental-groups"
)

// nonRoot must be named in the pods, because upstream's images would run as root.
const nonRoot = 65532

// RunAs is the user and the group of a plane's pods and volumes. Zero stands for none assigned.
type RunAs struct {
	User, Group int64
}

// AssignedIn returns the first user and group of a namespace's ranges.
func AssignedIn(namespace *corev1.Namespace) RunAs {
	user := firstID(namespace.Annotations[userRange])
	return RunAs{User: user, Group: cmp.Or(firstID(namespace.Annotations[groupRange]), user)}
}

func (r RunAs) orDefault() RunAs {
	return RunAs{User: cmp.Or(r.User, nonRoot), Group: cmp.Or(r.Group, nonRoot)}
}

// idRange is FIRST/COUNT or FIRST-LAST, and may begin a list.
var idRange = regexp.MustCompile(`^(\d+)[/-]\d`)

func firstID(ranges string) int64 {
	if match := idRange.FindStringSubmatch(ranges); match != nil {
		if id, err := strconv.ParseInt(match[1], 10, 32); err == nil {
			return id
		}
	}
	return 0
}
