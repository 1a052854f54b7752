package podsettings

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardplane/shardplane/internal/kube/structdiff"
)

// What may be changed in, and added to, a container of ours.
var (
	openContainerFields = []string{"env", "volumeMounts", "resources", "imagePullPolicy"}
	openVariables       = []string{"GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GOTRACEBACK", "TZ"}
	openDirectories     = []string{"/mnt", "/opt", "/srv", "/tmp", "/var/log"}
)

func (c comparison) checkContainers(at place) {
	distinct(at.child("containers"), slices.Concat(c.after.InitContainers, c.after.Containers), containerName)
	ports := c.ownPorts()
	check := func(at place, before, after []corev1.Container, isInit bool) {
		for _, own := range before {
			at.key(own.Name).require(find(after, own.Name, containerName) != nil, "cannot be removed, because the component needs it; leave it out of the patch")
		}
		for _, container := range after {
			at := at.key(container.Name)
			checkResources(at.child("resources"), container.Resources)
			oneOf(at.child("imagePullPolicy"), container.ImagePullPolicy, "", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
			if own := find(before, container.Name, containerName); own != nil {
				c.checkOwn(at, *own, container)
				continue
			}
			c.checkAdded(at, container)
			ports.take(at.child("ports"), container)
			c.checkLifetime(at, container, isInit)
		}
	}
	check(at.child("initContainers"), c.before.InitContainers, c.after.InitContainers, true)
	check(at.child("containers"), c.before.Containers, c.after.Containers, false)
}

func (c comparison) checkOwn(at place, before, after corev1.Container) {
	for _, name := range structdiff.Fields(before, after) {
		if name == "image" {
			at.child(name).refuse("cannot be patched; set it in spec.images")
		} else if !slices.Contains(openContainerFields, name) {
			at.child(name).refuse("cannot be changed, because routing, TLS and restarts rest on it; in this container a patch may change %s", strings.Join(openContainerFields, ", "))
		}
	}
	additions(at.child("env"), before.Env, after.Env, variableName, "the program reads it", func(at place, v corev1.EnvVar) {
		at.require(slices.Contains(openVariables, v.Name),
			"cannot be set, because variables can override this program's addresses and trust; it takes only %s", strings.Join(openVariables, ", "))
		checkVariable(at, v)
	})
	additions(at.child("volumeMounts"), before.VolumeMounts, after.VolumeMounts, mountPath, "it holds keys or data", func(at place, m corev1.VolumeMount) {
		at.require(slices.ContainsFunc(openDirectories, func(dir string) bool { return strings.HasPrefix(path.Clean(m.MountPath)+"/", dir+"/") }),
			"could hide this container's keys, data or program; mount it in %s", strings.Join(openDirectories, ", "))
		c.checkMount(at, m)
	})
}

func (c comparison) checkAdded(at place, container corev1.Container) {
	only(at, container, "name", "image", "imagePullPolicy", "command", "args", "workingDir", "env", "envFrom", "ports", "resources", "volumeMounts",
		"restartPolicy", "startupProbe", "livenessProbe", "readinessProbe", "lifecycle", "terminationMessagePolicy", "securityContext")
	at.child("name").valid(container.Name, validation.IsDNS1123Label)
	var ours []string
	for _, own := range slices.Concat(c.before.Containers, c.before.InitContainers) {
		ours = append(ours, own.Name)
	}
	at.child("image").require(len(strings.Fields(container.Image)) == 1 && strings.TrimSpace(container.Image) == container.Image,
		"a new container needs an image, without spaces; to change one of the component's own, name it: %s", strings.Join(ours, ", "))
	oneOf(at.child("terminationMessagePolicy"), container.TerminationMessagePolicy, "", corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	additions(at.child("env"), nil, container.Env, variableName, "", checkVariable)
	additions(at.child("volumeMounts"), nil, container.VolumeMounts, mountPath, "", c.checkMount)
	for i, source := range container.EnvFrom {
		checkVariableSource(at.child("envFrom").index(i), source)
	}
	if s := container.SecurityContext; s != nil {
		at := at.child("securityContext")
		only(at, *s, "allowPrivilegeEscalation", "capabilities", "privileged", "readOnlyRootFilesystem", "runAsNonRoot", "runAsUser", "runAsGroup", "seccompProfile")
		within(at.child("runAsUser"), s.RunAsUser, 0, math.MaxInt32)
		within(at.child("runAsGroup"), s.RunAsGroup, 0, math.MaxInt32)
		if profile := s.SeccompProfile; profile != nil {
			only(at.child("seccompProfile"), *profile, "type")
			oneOf(at.child("seccompProfile.type"), profile.Type, corev1.SeccompProfileTypeRuntimeDefault)
		}
	}
}

// portOwners names who has each port, by its name and by its number and protocol. A pod's
// containers share one network.
type portOwners map[string]string

func portKeys(p corev1.ContainerPort) []string {
	keys := []string{fmt.Sprintf("%d/%s", p.ContainerPort, cmp.Or(p.Protocol, corev1.ProtocolTCP))}
	if p.Name != "" {
		keys = append(keys, p.Name)
	}
	return keys
}

func (c comparison) ownPorts() portOwners {
	owners := portOwners{}
	for _, port := range c.Ports {
		owners[portKeys(corev1.ContainerPort{ContainerPort: port})[0]] = c.before.Containers[0].Name
	}
	for _, container := range slices.Concat(c.before.InitContainers, c.before.Containers) {
		for _, port := range container.Ports {
			for _, key := range portKeys(port) {
				owners[key] = container.Name
			}
		}
	}
	return owners
}

func (owners portOwners) take(at place, container corev1.Container) {
	for i, port := range container.Ports {
		at := at.index(i)
		only(at, port, "name", "containerPort", "protocol")
		within(at.child("containerPort"), &port.ContainerPort, 1, math.MaxUint16)
		oneOf(at.child("protocol"), port.Protocol, "", corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
		if port.Name != "" {
			at.child("name").valid(port.Name, validation.IsValidPortName)
		}
		for _, key := range portKeys(port) {
			if owner, taken := owners[key]; taken {
				at.refuse("container %s already has the port %s; choose another", owner, key)
			} else {
				owners[key] = container.Name
			}
		}
	}
}
