package shard_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

func parse(t *testing.T, text string) *v1alpha1.HostedControlPlaneSpec {
	t.Helper()
	var spec v1alpha1.HostedControlPlaneSpec
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(text), &spec)).To(Succeed())
	return &spec
}

func TestShardsInherit(t *testing.T) {
	g := NewWithT(t)
	spec := parse(t, `
nodeSelector: {pool: control, disk: any}
tolerations: [{key: control, operator: Exists}]
etcd:
  managed:
    storage: {persistentVolume: {size: 4Gi, storageClassName: fast}}
    scheduling: {nodeSelector: {only: default}}
    shards:
    - {name: plain, replicas: 1}
    - name: own
      replicas: 3
      quota: 1Gi
      storage: {type: PersistentVolume, persistentVolume: {storageClassName: slow}}
      scheduling:
        nodeSelector: {disk: nvme}
        tolerations: [{key: control, operator: Exists}, {key: etcd, operator: Exists}]
    - {name: memory, replicas: 1, storage: {type: EmptyDir}}`)
	before := spec.DeepCopy()
	shards := shard.FromSpec(spec)
	g.Expect(spec).To(Equal(before))
	main, plain, own, memory := shards[0], shards[1], shards[2], shards[3]

	g.Expect(main).To(And(HaveField("Name", "default"), HaveField("Replicas", int32(3)), HaveField("QuotaBytes", int64(1792<<20))))
	g.Expect(main.NodeSelector).To(Equal(map[string]string{"pool": "control", "disk": "any", "only": "default"}))
	g.Expect(plain.NodeSelector).To(Equal(map[string]string{"pool": "control", "disk": "any"}))
	g.Expect(plain.Storage).To(Equal(main.Storage))
	g.Expect(own.Storage.ClassName).To(HaveValue(Equal("slow")))
	g.Expect(own.QuotaBytes).To(BeEquivalentTo(1 << 30))
	g.Expect(own.NodeSelector).To(Equal(map[string]string{"pool": "control", "disk": "nvme"}))
	g.Expect(own.Tolerations).To(Equal([]corev1.Toleration{{Key: "control", Operator: "Exists"}, {Key: "etcd", Operator: "Exists"}}))
	g.Expect(memory.InMemory()).To(BeTrue())
	g.Expect(memory.Storage.ClassName).To(BeNil())
	g.Expect(memory.Storage.Size.String()).To(Equal("1Gi"))
}

func TestDefaultQuotaFitsTheVolume(t *testing.T) {
	for size, want := range map[string]int64{"256Mi": 64 << 20, "1Gi": 256 << 20, "8Gi": 3840 << 20, "100Gi": 8 << 30} {
		spec := parse(t, "etcd: {managed: {storage: {persistentVolume: {size: "+size+"}}}}")
		NewWithT(t).Expect(shard.FromSpec(spec)[0].QuotaBytes).To(Equal(want), size)
	}
}

func TestSizeOfAShard(t *testing.T) {
	for entry, want := range map[string]string{
		"storage: {type: PersistentVolume}":      "8Gi",
		"storage: {size: 20Gi}":                  "20Gi",
		"storage: {type: EmptyDir}":              "1Gi",
		"storage: {type: EmptyDir}, quota: 64Mi": "1Gi",
		"storage: {type: EmptyDir}, quota: 2Gi":  "4608Mi",
		"storage: {type: EmptyDir}, quota: 8Ei":  "8Gi",
		"storage: {type: EmptyDir, size: 16Gi}":  "16Gi",
	} {
		got := shard.FromSpec(parse(t, "etcd: {managed: {shards: [{name: a, "+entry+"}]}}"))[1].Storage.Size
		NewWithT(t).Expect(got.String()).To(Equal(want), entry)
	}
}

func TestOverrides(t *testing.T) {
	g := NewWithT(t)
	shards := shard.FromSpec(parse(t, `
etcd:
  unmanaged:
    endpoint: https://a:2379,https://b:2379
    shards:
    - {name: z, endpoint: "https://[fd00::1]:2379;https://[fd00::2]:2379", resources: [{apiGroup: "", resource: pods}, {apiGroup: "", resource: events}]}
    - {name: a, endpoint: "https://c", resources: [{apiGroup: coordination.k8s.io, resource: leases}]}`))
	endpoints := func(s shard.Shard) []string { return s.Endpoints }
	g.Expect(shards[0].Endpoints).To(Equal([]string{"https://a:2379", "https://b:2379"}))
	g.Expect(shard.Overrides(shards, endpoints)).To(Equal(
		"/pods#https://[fd00::1]:2379;https://[fd00::2]:2379,/events#https://[fd00::1]:2379;https://[fd00::2]:2379,coordination.k8s.io/leases#https://c"))
	g.Expect(shard.Overrides(shards[:1], endpoints)).To(BeEmpty())
}

func TestNames(t *testing.T) {
	g := NewWithT(t)
	names := func(name string) shard.Names { return shard.Shard{Name: name}.Names() }
	g.Expect(names("default")).To(Equal(shard.Names{
		Workload: "etcd", ClientService: "etcd-client", DiscoveryService: "etcd-discovery", Lease: "etcd-defrag-controller-leader-elect", Stem: "etcd",
	}))
	g.Expect(names("events")).To(Equal(shard.Names{
		Workload: "etcd-events", ClientService: "etcd-client-events", DiscoveryService: "etcd-discovery-events", Lease: "etcd-defrag-events-leader-elect", Stem: "etcd-events",
	}))
	// Volumes are found by these names, so they can never change.
	g.Expect(names(strings.Repeat("a", 47)).Workload).To(Equal("etcd-" + strings.Repeat("a", 47)))
	g.Expect(names(strings.Repeat("a", 48)).Workload).To(Equal("etcd--" + strings.Repeat("a", 29) + "-97daac0ee9998dfc"))
	g.Expect(names("controller").Lease).To(Equal("etcd-defrag--controller-c1472135b14c77c8-leader-elect"))
	g.Expect(shard.Shard{Name: "0", Replicas: 3}.MemberNames()).To(Equal([]string{"etcd-0-0", "etcd-0-1", "etcd-0-2"}))
}

func TestCheck(t *testing.T) {
	for spec, want := range map[string]string{
		`etcd: {managed: {quota: 3840Mi}}`:                                                                              "",
		`etcd: {managed: {quota: 3841Mi}}`:                                                                              `spec.etcd.managed.quota: .*use at most 3840Mi`,
		`etcd: {managed: {shards: [{name: a, quota: 1Mi}]}}`:                                                            `shards\[0\].quota: .*16Mi or more`,
		`etcd: {managed: {storage: {persistentVolume: {size: "0"}}}}`:                                                   `persistentVolume.size: .*64Mi to 1Pi`,
		`etcd: {managed: {storage: {persistentVolume: {size: 9Ei}}}}`:                                                   `persistentVolume.size: `,
		`etcd: {managed: {storage: {persistentVolume: {storageClassName: ""}}}}`:                                        "",
		`etcd: {managed: {storage: {persistentVolume: {storageClassName: Not Valid}}}}`:                                 `storageClassName: .*no StorageClass`,
		`etcd: {managed: {storage: {persistentVolume: {size: 128Mi}}, shards: [{name: a, storage: {type: EmptyDir}}]}}`: `shards\[0\].storage.type: .*256Mi or more`,
		`etcd: {managed: {shards: [{name: a, storage: {type: EmptyDir, size: 128Mi}}]}}`:                                `shards\[0\].storage.size: .*256Mi to 1Pi`,
		`etcd: {managed: {shards: [{name: a, storage: {size: 9Ei}}]}}`:                                                  `shards\[0\].storage.size: .*64Mi to 1Pi`,
		`etcd: {managed: {shards: [{name: a, storage: {size: 1Gi}, quota: 1Gi}]}}`:                                      `shards\[0\].quota: .*use at most 256Mi`,
		`etcd: {managed: {scheduling: {nodeSelector: {"a b": c}}}}`:                                                     `managed.scheduling.nodeSelector: `,
		`tolerations: [{operator: Exists}]`:                                                                             "",
		`tolerations: [{value: x}]`:                                                                                     `tolerations\[0\].key: Required`,
		`tolerations: [{key: a, operator: Exists, value: x}]`:                                                           `tolerations\[0\].value: .*takes no value`,
		`tolerations: [{key: a, operator: In}]`:                                                                         `tolerations\[0\].operator: Unsupported`,
		`tolerations: [{key: a, effect: Never}]`:                                                                        `tolerations\[0\].effect: Unsupported`,
		`tolerations: [{key: a, tolerationSeconds: 5}]`:                                                                 `tolerations\[0\].effect: .*needs effect NoExecute`,
	} {
		errs := shard.Check(parse(t, spec))
		if want == "" {
			NewWithT(t).Expect(errs).To(BeEmpty(), spec)
		} else {
			NewWithT(t).Expect(errs).To(ConsistOf(MatchError(MatchRegexp(want))), spec)
		}
	}
}
