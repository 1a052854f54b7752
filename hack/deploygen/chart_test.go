package main

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	operator "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

func helmTemplate(t *testing.T, values string) ([]byte, error) {
	t.Helper()
	helm, err := testenv.Helm(t.Context())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	cmd := exec.CommandContext(t.Context(), helm, "template", "release", "../../deploy/chart", "--namespace=fleet", "--values=-")
	cmd.Stdin = strings.NewReader(values)
	return cmd.CombinedOutput()
}

func byName(g *WithT, documents []byte) map[string]unstructured.Unstructured {
	objects := map[string]unstructured.Unstructured{}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(documents)); ; {
		var o unstructured.Unstructured
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return objects
		}
		g.Expect(err).NotTo(HaveOccurred())
		if o.Object != nil && o.GetKind() != "Namespace" {
			objects[o.GetKind()+"/"+o.GetName()] = o
		}
	}
}

func TestTheChartMakesWhatInstallDoes(t *testing.T) {
	for values, options := range map[string]operator.InstallOptions{
		`{}`: {},
		`{operatorOnly: true, image: "own.test/a:1", replicas: 2}`: {OperatorOnly: true, Image: "own.test/a:1", Replicas: 2},
		`{monitoring: true, imageMirror: "mirror.test:5000/", imagePullSecret: "1234", planeSelector: "fleet in (a, b),!old"}`: {
			Monitoring: true, ImageMirror: "mirror.test:5000/", ImagePullSecret: "1234", PlaneSelector: "fleet in (a, b),!old",
		},
	} {
		g := NewWithT(t)
		chart, err := helmTemplate(t, values)
		g.Expect(err).NotTo(HaveOccurred(), string(chart))
		var installed bytes.Buffer
		options.Namespace = "fleet"
		g.Expect(operator.WriteManifests(&installed, options)).To(Succeed())
		g.Expect(byName(g, chart)).To(HaveKey("Deployment/control-plane-operator"))
		g.Expect(cmp.Diff(byName(g, installed.Bytes()), byName(g, chart))).To(BeEmpty(), values)
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	for values, field := range map[string]string{`{replicas: 0}`: "replicas", `{imageMiror: a}`: "imageMiror", `{imageMirror: "https://a"}`: "imageMirror"} {
		out, err := helmTemplate(t, values)
		NewWithT(t).Expect(err).To(HaveOccurred(), values)
		NewWithT(t).Expect(string(out)).To(ContainSubstring(field))
	}
}
