package podsettings

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

// checkLifetime checks how an added container is probed, stopped and restarted.
func (c comparison) checkLifetime(at place, container corev1.Container, isInit bool) {
	if policy := container.RestartPolicy; policy != nil {
		at.child("restartPolicy").require(isInit && *policy == corev1.ContainerRestartPolicyAlways, "can only be Always, in an init container; remove it")
	} else if isInit {
		at.require(container.StartupProbe == nil && container.LivenessProbe == nil && container.ReadinessProbe == nil && container.Lifecycle == nil,
			"an init container has no probes or lifecycle; remove them, or make it a sidecar with restartPolicy: Always")
	} else {
		at.require(c.before.RestartPolicy != corev1.RestartPolicyNever, "would keep the Job from ending; make it an init container with restartPolicy: Always")
	}
	checkProbe(at.child("startupProbe"), container.StartupProbe, 1)
	checkProbe(at.child("livenessProbe"), container.LivenessProbe, 1)
	checkProbe(at.child("readinessProbe"), container.ReadinessProbe, math.MaxInt32)
	if l := container.Lifecycle; l != nil {
		at := at.child("lifecycle")
		only(at, *l, "postStart", "preStop")
		c.checkHook(at.child("postStart"), l.PostStart)
		c.checkHook(at.child("preStop"), l.PreStop)
	}
}

func checkProbe(at place, probe *corev1.Probe, maxSuccesses int32) {
	if probe == nil {
		return
	}
	exactlyOne(at, *probe, []string{"exec", "httpGet", "tcpSocket", "grpc"},
		"initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold")
	at.require(min(probe.InitialDelaySeconds, probe.TimeoutSeconds, probe.PeriodSeconds, probe.FailureThreshold) >= 0, "has a negative number; correct it")
	within(at.child("successThreshold"), &probe.SuccessThreshold, 0, maxSuccesses)
	checkAction(at, probe.Exec, probe.HTTPGet)
	if tcp := probe.TCPSocket; tcp != nil {
		checkPort(at.child("tcpSocket.port"), tcp.Port)
	}
	if grpc := probe.GRPC; grpc != nil {
		only(at.child("grpc"), *grpc, "port", "service")
		checkPort(at.child("grpc.port"), intstr.FromInt32(grpc.Port))
	}
}

func (c comparison) checkHook(at place, hook *corev1.LifecycleHandler) {
	if hook == nil {
		return
	}
	exactlyOne(at, *hook, []string{"exec", "httpGet", "sleep"})
	checkAction(at, hook.Exec, hook.HTTPGet)
	if hook.Sleep != nil {
		within(at.child("sleep.seconds"), &hook.Sleep.Seconds, 1, gracePeriod(c.after))
	}
}

func checkAction(at place, exec *corev1.ExecAction, get *corev1.HTTPGetAction) {
	at.child("exec.command").require(exec == nil || len(exec.Command) > 0, "is required; add it")
	if get == nil {
		return
	}
	at = at.child("httpGet")
	only(at, *get, "path", "port", "scheme", "httpHeaders")
	checkPort(at.child("port"), get.Port)
	oneOf(at.child("scheme"), get.Scheme, "", corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
	for _, header := range get.HTTPHeaders {
		at.child("httpHeaders").valid(header.Name, validation.IsHTTPHeaderName)
	}
}

func checkPort(at place, port intstr.IntOrString) {
	if port.Type == intstr.String {
		at.valid(port.StrVal, validation.IsValidPortName)
	} else {
		within(at, &port.IntVal, 1, math.MaxUint16)
	}
}
