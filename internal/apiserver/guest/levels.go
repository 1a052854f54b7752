package guest

import (
	"slices"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

const (
	levelPrefix    = "shardplane-"
	managedByLabel = "app.kubernetes.io/managed-by"
	// EventsLevel names the priority level for Events, and the FlowSchema that fills it.
	EventsLevel = levelPrefix + "events"
)

var (
	events = v1alpha1.ShardResource{Resource: "events"}
	leases = v1alpha1.ShardResource{APIGroup: "coordination.k8s.io", Resource: "leases"}
)

// tier is a priority level for some of the clients of a shard.
type tier struct {
	name string
	// precedence lies after the exempt schemas, and before every other that Kubernetes ships.
	precedence int32
	subjects   []flowcontrolv1.Subject
	flows      flowcontrolv1.FlowDistinguisherMethodType
	// Stuck requests look like demand, so a level with no limit would borrow every seat that it could.
	shares, lendablePercent, borrowingPercent int32
}

// These tell clients apart as Kubernetes' own levels do, so that in each shard no workload can crowd
// out leader election, the nodes or the controllers.
var (
	leaderElection = tier{
		name: "leader-election", precedence: 51, subjects: controlPlane, flows: flowcontrolv1.FlowDistinguisherMethodByUserType,
		shares: 5, borrowingPercent: 100,
	}
	tiers = []tier{{
		name: "nodes", precedence: 52, subjects: inGroup("system:nodes"), flows: flowcontrolv1.FlowDistinguisherMethodByUserType,
		shares: 15, lendablePercent: 50, borrowingPercent: 200,
	}, {
		name: "controllers", precedence: 53, subjects: controlPlane, flows: flowcontrolv1.FlowDistinguisherMethodByNamespaceType,
		shares: 10, lendablePercent: 75, borrowingPercent: 300,
	}, {
		name: "workloads", precedence: 54, subjects: inGroup("system:authenticated"), flows: flowcontrolv1.FlowDistinguisherMethodByUserType,
		shares: 15, lendablePercent: 75, borrowingPercent: 200,
	}}
)

// An apiserver deals its seats among all shares, those of Kubernetes' own levels included.
const serverSeats, builtInShares = 600, 245

// eventsTier has so few seats that a storm also leaves the apiserver's processors to other kinds. A seat
// is held until etcd answers, so a shard that waits for a disk, or may be far away, needs more of them.
func eventsTier(s shard.Shard, others []*flowcontrolv1.PriorityLevelConfiguration) tier {
	seats, shares := int32(9), int32(builtInShares)
	if s.InMemory() {
		seats = 5
	}
	for _, level := range others {
		shares += *level.Spec.Limited.NominalConcurrencyShares
	}
	return tier{
		precedence: 50, subjects: inGroup("system:authenticated"), flows: flowcontrolv1.FlowDistinguisherMethodByUserType,
		shares: seats * shares / (serverSeats - seats),
	}
}

var controlPlane = []flowcontrolv1.Subject{
	{Kind: flowcontrolv1.SubjectKindUser, User: &flowcontrolv1.UserSubject{Name: "system:kube-controller-manager"}},
	{Kind: flowcontrolv1.SubjectKindUser, User: &flowcontrolv1.UserSubject{Name: "system:kube-scheduler"}},
	{
		Kind:           flowcontrolv1.SubjectKindServiceAccount,
		ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: metav1.NamespaceSystem, Name: flowcontrolv1.NameAll},
	},
}

func inGroup(name string) []flowcontrolv1.Subject {
	return []flowcontrolv1.Subject{{Kind: flowcontrolv1.SubjectKindGroup, Group: &flowcontrolv1.GroupSubject{Name: name}}}
}

// otherPaths lead to a kind's storage, beside its own name and its status. A FlowSchema has no wildcard for them.
var otherPaths = map[string][]string{
	"certificatesigningrequests": {"certificatesigningrequests/approval"},
	"deployments":                {"deployments/scale"},
	"namespaces":                 {"namespaces/finalize"},
	"pods":                       {"bindings", "pods/binding", "pods/ephemeralcontainers", "pods/eviction", "pods/resize"},
	"replicasets":                {"replicasets/scale"},
	"replicationcontrollers":     {"replicationcontrollers/scale"},
	"serviceaccounts":            {"serviceaccounts/token"},
	"statefulsets":               {"statefulsets/scale"},
}

// flowControl returns the levels for the shards' kinds, and the FlowSchemas that fill them.
// The default shard names no kinds, and keeps Kubernetes' own levels.
func flowControl(shards []shard.Shard) (levels []*flowcontrolv1.PriorityLevelConfiguration, schemas []*flowcontrolv1.FlowSchema) {
	add := func(name string, t tier, rules ...flowcontrolv1.ResourcePolicyRule) {
		levels, schemas = append(levels, t.level(metaOf(name))), append(schemas, t.schema(metaOf(name), rules))
	}
	for _, s := range shards {
		prefix := levelPrefix + s.Name + "."
		if slices.Contains(s.Resources, leases) {
			renewals := rule([]string{leases.APIGroup}, leases.Resource)
			renewals.Verbs = []string{"get", "create", "update"}
			add(prefix+leaderElection.name, leaderElection, renewals)
		}
		rules, groups := rulesBesideEvents(s), wholeGroups(s)
		for _, t := range tiers {
			meta := metaOf(prefix + t.name)
			if len(rules)+len(groups) > 0 {
				levels = append(levels, t.level(meta))
			}
			if len(rules) > 0 {
				schemas = append(schemas, t.schema(meta, rules))
			}
			if len(groups) > 0 {
				schema := t.schema(meta, []flowcontrolv1.ResourcePolicyRule{rule(groups, flowcontrolv1.ResourceAll)})
				schema.Name += ".groups"
				schema.Spec.MatchingPrecedence += int32(len(tiers))
				schemas = append(schemas, schema)
			}
		}
	}
	for _, s := range shards {
		if slices.Contains(s.Resources, events) {
			add(EventsLevel, eventsTier(s, levels), rule([]string{"", "events.k8s.io"}, events.Resource))
		}
	}
	return levels, schemas
}

// rulesBesideEvents leaves out whole groups, which must rank after the kinds that other shards name.
func rulesBesideEvents(s shard.Shard) (rules []flowcontrolv1.ResourcePolicyRule) {
	for _, r := range s.Resources {
		paths := []string{r.Resource, r.Resource + "/status"}
		switch custom := shard.IsCustom(r); {
		case r.Resource == v1alpha1.AllResources:
		case custom:
			rules = append(rules, rule([]string{r.APIGroup}, append(paths, r.Resource+"/scale")...))
		case r.Resource != events.Resource:
			rules = append(rules, rule([]string{r.APIGroup}, append(paths, otherPaths[r.Resource]...)...))
		}
	}
	return rules
}

func wholeGroups(s shard.Shard) (groups []string) {
	for _, r := range s.Resources {
		if r.Resource == v1alpha1.AllResources {
			groups = append(groups, r.APIGroup)
		}
	}
	return groups
}

func metaOf(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{managedByLabel: fieldManager}}
}

func rule(groups []string, resources ...string) flowcontrolv1.ResourcePolicyRule {
	return flowcontrolv1.ResourcePolicyRule{
		Verbs: []string{flowcontrolv1.VerbAll}, APIGroups: groups, Resources: resources,
		ClusterScope: true, Namespaces: []string{flowcontrolv1.NamespaceEvery},
	}
}

func (t tier) level(meta metav1.ObjectMeta) *flowcontrolv1.PriorityLevelConfiguration {
	return &flowcontrolv1.PriorityLevelConfiguration{ObjectMeta: meta, Spec: flowcontrolv1.PriorityLevelConfigurationSpec{
		Type: flowcontrolv1.PriorityLevelEnablementLimited,
		Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
			NominalConcurrencyShares: &t.shares,
			LendablePercent:          &t.lendablePercent,
			BorrowingLimitPercent:    &t.borrowingPercent,
			LimitResponse: flowcontrolv1.LimitResponse{
				Type:    flowcontrolv1.LimitResponseTypeQueue,
				Queuing: &flowcontrolv1.QueuingConfiguration{Queues: 64, HandSize: 6, QueueLengthLimit: 50},
			},
		},
	}}
}

func (t tier) schema(meta metav1.ObjectMeta, rules []flowcontrolv1.ResourcePolicyRule) *flowcontrolv1.FlowSchema {
	return &flowcontrolv1.FlowSchema{ObjectMeta: meta, Spec: flowcontrolv1.FlowSchemaSpec{
		PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: meta.Name},
		MatchingPrecedence:         t.precedence,
		DistinguisherMethod:        &flowcontrolv1.FlowDistinguisherMethod{Type: t.flows},
		Rules:                      []flowcontrolv1.PolicyRulesWithSubjects{{Subjects: t.subjects, ResourceRules: rules}},
	}}
}
