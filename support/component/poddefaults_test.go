package component_test

import (
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/support/component"
)

func TestPodDefaultsYieldToTheTemplate(t *testing.T) {
	defaults := &component.PodDefaults{
		RunAsUser: new(int64(7)), FSGroup: new(int64(8)),
		NodeSelector: map[string]string{"pool": "a"}, ImagePullSecrets: []corev1.LocalObjectReference{{Name: "pull"}},
	}
	for name, c := range map[string]struct{ spec, want string }{
		"it says nothing": {`{initContainers: [{name: a}], containers: [{name: b}]}`, `
nodeSelector: {pool: a}
imagePullSecrets: [{name: pull}]
securityContext: {runAsNonRoot: true, runAsUser: 7, fsGroup: 8, seccompProfile: {type: RuntimeDefault}}
initContainers:
- name: a
  terminationMessagePolicy: FallbackToLogsOnError
  securityContext: &restricted {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
containers: [{name: b, terminationMessagePolicy: FallbackToLogsOnError, securityContext: *restricted}]`},
		"it says otherwise": {`{nodeSelector: {}, imagePullSecrets: [{name: own}], securityContext: {runAsUser: 0}, containers: [
			{name: a, terminationMessagePolicy: File, securityContext: {readOnlyRootFilesystem: false, capabilities: {add: [CHOWN]}}},
			{name: b, securityContext: {privileged: true, runAsUser: 0}}]}`, `
imagePullSecrets: [{name: own}]
securityContext: {runAsNonRoot: false, runAsUser: 0, fsGroup: 8, seccompProfile: {type: RuntimeDefault}}
containers:
- name: a
  terminationMessagePolicy: File
  securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: false, capabilities: {add: [CHOWN], drop: [ALL]}}
- name: b
  terminationMessagePolicy: FallbackToLogsOnError
  securityContext: {privileged: true, runAsUser: 0, runAsNonRoot: false}`},
	} {
		g := NewWithT(t)
		files := fstest.MapFS{"a.yaml": {Data: []byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: ` + c.spec + ` } } }`)}}
		plan, err := component.Builder{Scheme: scheme, Pods: defaults}.Build(component.New("a", files, struct{}{}))
		g.Expect(err).NotTo(HaveOccurred(), name)
		var want corev1.PodSpec
		g.Expect(yaml.UnmarshalStrict([]byte(c.want), &want)).To(Succeed())
		wanted, err := yaml.Marshal(want)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(yaml.Marshal(plan.Objects()[0].(*appsv1.Deployment).Spec.Template.Spec)).To(MatchYAML(wanted), name)
	}
}
