package component_test

import (
	"regexp"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/support/component"
)

// setStatus does the part of the Deployment controller.
func (c *cluster) setStatus(name string, status appsv1.DeploymentStatus) {
	c.t.Helper()
	d := get(c, name, &appsv1.Deployment{})
	status.ObservedGeneration, status.ReadyReplicas = d.Generation, status.AvailableReplicas
	d.Status = status
	c.Expect(c.admin.Status().Update(c.t.Context(), d)).To(Succeed())
}

var rolledOut = appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1}

func TestWorkloadsWaitForTheirDependencies(t *testing.T) {
	c := newCluster(t)
	plan := func(config string) []*component.Component {
		return []*component.Component{
			inline("app", workload("Deployment", "app", mounting(config)), configMap(config, "a")).With(component.NeedsAPI),
			inline("api", workload("Deployment", "api", "")).With(component.ServesAPI),
		}
	}
	c.Expect(c.changes(plan("old")...)).To(ConsistOf("ConfigMap/old created", "Deployment/api created"))
	c.Expect(c.apply(plan("old")...).Components).To(HaveExactElements(
		component.Status{Name: "api", Message: "Deployment/api has 0 of 1 replicas ready"},
		component.Status{Name: "app", Message: "waiting for api"},
	))

	c.setStatus("api", rolledOut)
	c.Expect(c.changes(plan("old")...)).To(ConsistOf("Deployment/app created"))
	c.setStatus("app", rolledOut)
	c.Expect(c.apply(plan("old")...).Components[1]).To(Equal(component.Status{Name: "app", Ready: true, Settled: true}))

	// A held workload goes on serving, and keeps what its pods mount.
	c.setStatus("api", appsv1.DeploymentStatus{})
	c.Expect(c.changes(plan("new")...)).To(ConsistOf("ConfigMap/new created"))
	c.Expect(c.apply(plan("new")...).Components[1]).To(Equal(component.Status{Name: "app", Ready: true, Message: "waiting for api"}))
	c.Expect(c.writes).To(BeEmpty())

	c.setStatus("api", rolledOut)
	report := c.apply(plan("new")...)
	c.Expect(report.Changes).To(HaveExactElements(HaveField("Action", component.Configured), HaveField("Action", component.Deleted)))
	c.Expect(report.Components[1]).To(And(HaveField("Ready", true), HaveField("Settled", false)))
}

func TestAHeldComponentKeepsItsWorkloads(t *testing.T) {
	c := newCluster(t)
	b := builder
	b.Namespace = c.owner.Namespace
	plan := build(t, b, inline("app", workload("Deployment", "app", mounting("settings")), configMap("settings", "a")))
	report, err := c.engine.Apply(t.Context(), c.owner, plan.Holding("the night", "app"))
	c.Expect(report.Changes, err).To(HaveLen(1))
	c.Expect(report.Components).To(HaveExactElements(component.Status{Name: "app", Message: "waiting for the night"}))
	report, err = c.engine.Apply(t.Context(), c.owner, plan)
	c.Expect(report.Changes, err).To(HaveExactElements(HaveField("Action", component.Created)), "the plan itself is unchanged")
}

func TestReadyIfReplacesReadiness(t *testing.T) {
	c := newCluster(t)
	plan := func(quorum bool) []*component.Component {
		return []*component.Component{
			inline("db", workload("StatefulSet", "db", "")).ReadyIf(quorum, "a quorum"),
			inline("between").After("db"),
			inline("app", workload("Deployment", "app", "")).After("between"),
		}
	}
	c.apply(plan(false)...)
	db := get(c, "db", &appsv1.StatefulSet{})
	db.Status = appsv1.StatefulSetStatus{ObservedGeneration: db.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}
	c.Expect(c.admin.Status().Update(t.Context(), db)).To(Succeed())

	c.Expect(c.apply(plan(false)...).Components[0]).To(Equal(component.Status{Name: "db", Message: "waiting for a quorum"}))
	c.Expect(c.exists("app", &appsv1.Deployment{})).To(BeFalse())
	c.Expect(c.apply(plan(true)...).Components[0]).To(Equal(component.Status{Name: "db", Ready: true, Settled: true}))
	c.Expect(c.exists("app", &appsv1.Deployment{})).To(BeTrue())
}

func TestStatusSaysWhyADeploymentIsNotSettled(t *testing.T) {
	c := newCluster(t)
	app := inline("app", workload("Deployment", "app", ""))
	c.apply(app)
	type conditions = []appsv1.DeploymentCondition
	for want, status := range map[string]appsv1.DeploymentStatus{
		"has 2 replicas and wants 1": {Replicas: 2, UpdatedReplicas: 1, AvailableReplicas: 1},
		"has 0 of 1 replicas ready (ReplicaFailure: exceeded quota)": {Conditions: conditions{
			{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"},
		}},
		"has 0 of 1 replicas updated (ProgressDeadlineExceeded: timed out)": {Replicas: 1, AvailableReplicas: 1, Conditions: conditions{
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded", Message: "timed out"},
		}},
	} {
		c.setStatus("app", status)
		var reason component.Reason
		if m := regexp.MustCompile(`\((\w+):`).FindStringSubmatch(want); m != nil {
			reason = component.Reason(m[1])
		}
		c.Expect(c.apply(app).Components).To(ConsistOf(
			component.Status{Name: "app", Ready: status.AvailableReplicas > 0, Reason: reason, Message: "Deployment/app " + want}))
	}
}

func TestStatusCoversOtherWorkloads(t *testing.T) {
	c := newCluster(t)
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: job},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: main}]}}}}`
	both := inline("c", job, workload("DaemonSet", "agent", ""))
	c.apply(both)
	agent := get(c, "agent", &appsv1.DaemonSet{})
	agent.Status = appsv1.DaemonSetStatus{ObservedGeneration: agent.Generation, DesiredNumberScheduled: 3, NumberAvailable: 2}
	c.Expect(c.admin.Status().Update(t.Context(), agent)).To(Succeed())
	c.Expect(c.apply(both).Components).To(ConsistOf(
		component.Status{Name: "c", Message: "Job/job has not finished; DaemonSet/agent has 2 of 3 replicas ready"}))

	done := get(c, "job", &batchv1.Job{})
	now := done.CreationTimestamp
	done.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	c.Expect(c.admin.Status().Update(t.Context(), done)).To(Succeed())
	c.Expect(c.apply(both).Components).To(ConsistOf(HaveField("Ready", true)))
	c.Expect(c.writes).To(BeEmpty())
}

func TestFailuresAreJoinedAndStopOnlyTheirOwnWorkloads(t *testing.T) {
	c := newCluster(t)
	report, err := c.try(
		inline("a", configMap("Bad", "a"), workload("Deployment", "a", "")),
		inline("b", workload("Deployment", "b", "restartPolicy: Never")),
		inline("good", configMap("good", "a")))
	c.Expect(err).To(MatchError(MatchRegexp(`component a: apply ConfigMap/Bad: .*\ncomponent b: apply Deployment/b: `)))
	c.Expect(report.Changes).To(ConsistOf(HaveField("Name", "good")))
	c.Expect(report.Components).To(HaveExactElements(
		HaveField("Message", HaveSuffix("Deployment/a is not applied yet")),
		HaveField("Message", ContainSubstring("restartPolicy")),
		component.Status{Name: "good", Ready: true, Settled: true}))
}
