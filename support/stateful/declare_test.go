package stateful_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/component/componenttest"
	"github.com/shardplane/shardplane/support/stateful"
)

func service(name, clusterIP string) string {
	return "---\n{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {clusterIP: " + clusterIP + "}}\n"
}

const ownTemplate = "  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]\n"

func TestDeclareMatchesGolden(t *testing.T) {
	componenttest.Golden(t, "testdata/db.golden.yaml", builder, withClaims("1Gi", "fast").component())
}

func TestAZeroSpecLeavesTheYAMLInCharge(t *testing.T) {
	g := NewWithT(t)
	plan, err := builder.Build(db{
		More: "  podManagementPolicy: Parallel\n  updateStrategy: {type: OnDelete}\n  revisionHistoryLimit: 0\n" + ownTemplate + service("peers", "None") + service("clients", `""`),
	}.component())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(plan.Objects()).To(HaveExactElements(
		HaveField("Labels", HaveKeyWithValue(stateful.StorageIDLabel, "db")),
		HaveField("Labels", Not(HaveKey(stateful.StorageIDLabel))),
		HaveField("Spec", And(
			HaveField("ServiceName", "peers"),
			HaveField("PodManagementPolicy", appsv1.ParallelPodManagement),
			HaveField("UpdateStrategy", appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}),
			HaveField("RevisionHistoryLimit", HaveValue(BeZero())),
			HaveField("VolumeClaimTemplates", ConsistOf(HaveField("Labels", HaveKeyWithValue(stateful.StorageIDLabel, "db")))),
		)),
	))
}

func TestDeclareRefusesMistakes(t *testing.T) {
	data := volume("1Gi", "")
	spec := func(s stateful.Spec) *component.Component { return db{Spec: s}.component() }
	for want, c := range map[string]*component.Component{
		"render one StatefulSet, and it renders 0":   stateful.Declare(late(), stateful.Spec{}),
		"call stateful.Declare once":                 stateful.Declare(db{}.component(), stateful.Spec{}),
		"at most 52 characters":                      db{Name: strings.Repeat("a", 53)}.component(),
		`metadata.name: Invalid value: "a.b"`:        db{Name: "a.b"}.component(),
		"strategy.rollingUpdate.partition: Invalid":  spec(stateful.Spec{Strategy: stateful.Partitioned(-1)}),
		"strategy.rollingUpdate.partition: Required": db{More: "  updateStrategy: {rollingUpdate: {}}\n"}.component(),
		"podManagement: Unsupported":                 spec(stateful.Spec{PodManagement: "Random"}),
		"historyLimit: Invalid":                      spec(stateful.Spec{HistoryLimit: new(int32(-1))}),
		"revision.template: Required":                spec(stateful.Spec{Revision: &stateful.Revision{Name: "db-1"}}),
		"its pods would not match the selector":      spec(stateful.Spec{Revision: &stateful.Revision{Template: &corev1.PodTemplateSpec{}}}),
		"perReplica[1].name: Duplicate":              spec(stateful.Spec{PerReplica: []stateful.Volume{data, data}}),
		"perReplica[0].name: Duplicate":              db{More: ownTemplate, Spec: withClaims("1Gi", "").Spec}.component(),
		"no container mounts it":                     spec(stateful.Spec{PerReplica: []stateful.Volume{{Name: "date", Size: data.Size}}}),
		`shared.name: Invalid value: ""`:             spec(stateful.Spec{Shared: &stateful.Volume{Size: data.Size}}),
		"perReplica[0].size: Invalid":                withClaims("0", "").component(),
		"perReplica[0].className: Invalid":           withClaims("1Gi", "Fast disk").component(),
		"shared: Forbidden":                          spec(stateful.Spec{PerReplica: []stateful.Volume{data}, Shared: &data}),
		"whenDeleted: Forbidden":                     db{More: "  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}\n"}.component(),
		"that Service is not headless":               db{Service: "clients", More: service("clients", `""`)}.component(),
		"several headless Services":                  db{More: service("a", "None") + service("b", "None")}.component(),
		`spec.serviceName: Invalid value: "0"`:       db{Service: "0"}.component(),
	} {
		_, err := builder.Build(c)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}
