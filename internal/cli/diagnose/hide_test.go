package diagnose

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Every secret in these has "hush" in it.
const (
	plane = `
metadata:
  annotations: {kubectl.kubernetes.io/last-applied-configuration: hush, defrag.shardplane.io/events: now, notshardplane.io/a: hush}
spec:
  configuration: {scheduler: {flags: {token: hush-flag-value, pin: hush, cost: hush$of-money}}}
  addOns: {kubeProxy: {flags: {token: hush}}}
  backups: {serviceAccountAnnotations: {role: hush}}
  components: {kubeScheduler: {annotations: {vault: hush}, patches: [{strategicMerge: {password: hush}}]}}
  etcd: {managed: {shards: [{name: events, pods: {patches: [{json: [{op: add, path: /a, value: hush}]}]}}]}}
`
	pod = `
spec:
  containers:
  - {name: kube-scheduler, args: [--leader-elect=true, --token=hush-flag-value, --pin=hush, --cost=hush$$of-money]}
  - {name: theirs, args: [hush], env: [{name: PASSWORD, value: hush-variable}, {name: PIN, value: hush}], livenessProbe: {exec: {command: [hush]}}}
status:
  containerStatuses: [{name: theirs, lastState: {terminated: {reason: OOMKilled, message: hush}}}]
`
	log = `a line that stays
flag hush-flag-value and hush-variable
{"kind":"Event","apiVersion":"audit.k8s.io/v1","requestObject":"hush"}
Authorization: Bearer hushhushhushhushhush
token eyJhushhushhush.hushhushhush.hush, abcdef.hushhushhushhush
GET https://user:hush@example.com/a?X-Amz-Signature=hush&part=1
-----BEGIN EC PRIVATE KEY-----
hush
-----END EC PRIVATE KEY-----
AGE-SECRET-KEY-1HUSH
the last line
`
)

func unpack(g *WithT, b *Bundle) string {
	var packed bytes.Buffer
	g.Expect(b.Write(&packed, "demo")).To(Succeed())
	r, err := gzip.NewReader(&packed)
	g.Expect(err).NotTo(HaveOccurred())
	text, err := io.ReadAll(r)
	g.Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func TestABundleHasNoSecretAndAllElse(t *testing.T) {
	g, b := NewWithT(t), &Bundle{}
	var hcp v1alpha1.HostedControlPlane
	var p corev1.Pod
	g.Expect(errors.Join(yaml.UnmarshalStrict([]byte(plane), &hcp), yaml.UnmarshalStrict([]byte(pod), &p))).To(Succeed())
	b.AddLog("scheduler", []byte(log), nil) // before the values are known
	b.HidePod(&p)
	AddYAML(b, "plane", hcp, nil)
	AddYAML(b, "record", record.Record{Shards: []record.Shard{{Entry: &hcp.Spec.Etcd.Managed.Shards[0]}}}, nil)
	AddYAML(b, "pod", p, nil)
	b.Add("status", nil, errors.New("cannot reach https://user:hush@example.com"))

	text := unpack(g, b)
	g.Expect(strings.ToLower(text + b.Missing())).NotTo(ContainSubstring("hush"))
	for _, kept := range []string{
		"a line that stays", "the last line", "defrag.shardplane.io/events: now", "--leader-elect=true", "name: PASSWORD", "OOMKilled",
		"@example.com/a?", "&part=1", "demo/record.yaml", "demo/missing.txt", "status: cannot reach",
	} {
		g.Expect(text).To(ContainSubstring(kept))
	}
}

func TestALongLogLosesWholeLines(t *testing.T) {
	g, b := NewWithT(t), &Bundle{}
	b.AddLog("a", []byte(`{"apiVersion":"audit.k8s.io/v1","body":"`+strings.Repeat("hush", MaxLogBytes/4)+"\"}\nthe end\n"), nil)
	g.Expect(unpack(g, b)).To(And(ContainSubstring("the end"), Not(ContainSubstring("hush"))))
}
