package operator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/manifest"
)

type settingsCase struct {
	Name, Version                                string
	Components, Default, Events, Etcd, APIServer json.RawMessage
	Refused                                      []string
}

func (c settingsCase) manifest() string {
	text := func(raw json.RawMessage) string { return cmp.Or(string(raw), "null") }
	components := text(c.Components)
	if c.Etcd != nil {
		components = fmt.Sprintf(`{"etcd": {"patches": [{"strategicMerge": {"spec": %s}}]}}`, c.Etcd)
	} else if c.APIServer != nil {
		components = fmt.Sprintf(`{"kubeAPIServer": {"patches": [{"strategicMerge": {"spec": %s}}]}}`, c.APIServer)
	}
	return fmt.Sprintf(`{"apiVersion": "shardplane.io/v1alpha1", "kind": "HostedControlPlane", "metadata": {"name": "demo"}, "spec": {
  "version": %q, "components": %s, "etcd": {"managed": {"pods": %s, "shards": [{"name": "events", "replicas": 1,
  "resources": [{"apiGroup": "", "resource": "events"}], "storage": {"type": "EmptyDir"}, "pods": %s}]}}}}`,
		cmp.Or(c.Version, "v1.34.3"), components, text(c.Default), text(c.Events))
}

func TestPodSettingsAreJudged(t *testing.T) {
	text, err := os.ReadFile("testdata/settings.yaml")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	var cases []settingsCase
	NewWithT(t).Expect(yaml.Unmarshal(text, &cases)).To(Succeed())
	NewWithT(t).Expect(cases).NotTo(BeEmpty())
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			g := NewWithT(t)
			file, err := manifest.Read(strings.NewReader(c.manifest()), "plane", CheckPodSettings)
			if len(c.Refused) == 0 {
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(Render(new(bytes.Buffer), file.Plane)).To(Succeed())
				return
			}
			invalid, ok := errors.AsType[*manifest.InvalidError](err)
			g.Expect(ok).To(BeTrue(), "got %v", err)
			g.Expect(invalid.Problems).To(HaveLen(len(c.Refused)), err.Error())
			for _, want := range c.Refused {
				place, message, _ := strings.Cut(want, ": ")
				g.Expect(invalid.Problems).To(ContainElement(WithTransform(manifest.Problem.String, And(ContainSubstring(place), ContainSubstring(message)))), err.Error())
			}
		})
	}
}

func TestPodSettingsHaveLimitsOfSize(t *testing.T) {
	g := NewWithT(t)
	check := func(settings v1alpha1.PodSettings) error {
		return CheckPodSettings(&v1alpha1.HostedControlPlane{Spec: v1alpha1.HostedControlPlaneSpec{Components: v1alpha1.Components{KubeScheduler: &settings}}}).ToAggregate()
	}
	annotate := func(size int) v1alpha1.PodSettings {
		raw := fmt.Appendf(nil, `{"metadata": {"annotations": {"a": %q}}}`, strings.Repeat("x", size))
		return v1alpha1.PodSettings{Patches: []v1alpha1.PodPatch{{StrategicMerge: &runtime.RawExtension{Raw: raw}}}}
	}
	g.Expect(check(annotate(16_000))).To(Succeed())
	g.Expect(check(annotate(17_000))).To(MatchError(ContainSubstring("the limit is 16384")))
	g.Expect(check(v1alpha1.PodSettings{Annotations: map[string]string{"a": strings.Repeat("x", 128<<10)}})).To(MatchError(ContainSubstring("the limit is 128 KiB")))
}
