package etcd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
)

// These agree with assets/etcd.
const (
	dataVolume        = "data"
	quotaAnnotation   = "shardplane.io/quota-bytes"
	versionAnnotation = "shardplane.io/etcd-version"
)

// Claims names the PersistentVolumeClaim of each member that s can have, whatever its storage is now.
func Claims(s shard.Shard) []string {
	var claims []string
	for _, member := range s.Widest().MemberNames() {
		claims = append(claims, dataVolume+"-"+member)
	}
	return claims
}

// Container returns the status of a member pod's etcd container.
func Container(p *corev1.Pod) corev1.ContainerStatus {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == "etcd" {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// Prepared reports whether a member's init container has let etcd start.
func Prepared(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == "prepare-member" && c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
	})
}

// InMemory reports whether a member's data ends with its pod.
func InMemory(pod *corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == dataVolume && v.EmptyDir != nil })
}

// Quota is the one that a template gives its members, or zero if it does not say.
func Quota(template *corev1.PodTemplateSpec) int64 {
	text := template.Annotations[quotaAnnotation]
	// A StatefulSet's history may have revisions from before the annotation, and an undo can bring one back.
	for _, c := range template.Spec.InitContainers {
		for _, arg := range c.Args {
			if value, found := strings.CutPrefix(arg, "--quota-bytes="); found && text == "" {
				text = value
			}
		}
	}
	bytes, _ := strconv.ParseInt(text, 10, 64)
	return bytes
}

// CanRun says why an earlier template of s does not fit the shard as it is now, if it does not.
func CanRun(template *corev1.PodTemplateSpec, p *plane.Plane, s shard.Shard) error {
	if InMemory(&template.Spec) != s.InMemory() {
		return errors.New("it has another type of storage; change that in the spec")
	}
	was := template.Annotations[versionAnnotation]
	old, err := version.ParseSemantic(was)
	if err != nil || old.LessThan(version.MustParseSemantic(p.Record.EtcdVersion)) {
		return fmt.Errorf("it has etcd %s, and the plane has run %s", was, p.Record.EtcdVersion)
	}
	return nil
}
