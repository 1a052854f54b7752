package record_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/shard"
)

func shards(t *testing.T, list string) *v1alpha1.HostedControlPlaneSpec {
	return &testshard.Spec(t, "etcd: {managed: {shards: ["+list+"]}}").Spec
}

const (
	secretsAndEvents = `{name: a, replicas: 3, quota: 1Gi, resources: [{resource: secrets}, {resource: events}], scheduling: {nodeSelector: {disk: fast}}}`
	eventsInMemory   = `{name: a, replicas: 1, storage: {type: EmptyDir}, resources: [{resource: events}]}`
)

func TestAShardKeepsItsSettingsUntilItsKindsHaveLeft(t *testing.T) {
	g := NewWithT(t)
	was, wanted := shards(t, secretsAndEvents), shards(t, eventsInMemory)
	rec := record.New(record.Owner{}, was, time.Now())
	for _, spec := range []*v1alpha1.HostedControlPlaneSpec{wanted, {}} {
		rec.Remember(spec)
		g.Expect(rec.Served(spec).Etcd.Managed.Shards).To(Equal(was.Etcd.Managed.Shards), "or Secrets would be put into memory")
	}

	rec.BeginMove(wanted, time.Now())
	g.Expect(rec.Move.Standby).To(ConsistOf(And(HaveField("Name", shard.Default), HaveField("Generation", 2), HaveField("Phase", record.Founding))))
	g.Expect(rec.Move.Standby[0].Incarnation.StartRevision).To(BeNumerically(">=", rec.Shard("a").Incarnation.StartRevision+1e9))
	after := rec.Other()
	g.Expect(after.Served(wanted)).To(Equal(wanted))
	g.Expect(after.Shard("a")).To(And(HaveField("Generation", 1), HaveField("Kinds", ConsistOf("events")), HaveField("Replicas", int32(3))))
	g.Expect(after.Other()).To(Equal(rec))
	g.Expect(rec.Identity(&rec.Move.Standby[0]).Layout).To(Equal(2))

	stored, err := after.Encode()
	g.Expect(err).NotTo(HaveOccurred())
	read, err := record.Decode(stored)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(read.Other().Served(wanted).Etcd.Managed.Shards[0].Scheduling).To(Equal(was.Etcd.Managed.Shards[0].Scheduling))
}

func TestARecordWithoutEntriesKeepsItsShards(t *testing.T) {
	g := NewWithT(t)
	rec := stored(g)
	served := shard.FromSpec(rec.Served(&v1alpha1.HostedControlPlaneSpec{}))[1]
	built := rec.Shard("noisy")
	g.Expect(served).To(And(HaveField("Name", built.Name), HaveField("Replicas", built.Replicas), HaveField("QuotaBytes", built.QuotaBytes), HaveField("Storage.Type", built.Storage.Type)))
	g.Expect(served.Kinds()).To(Equal(built.Kinds))
}

func TestWhatIsNoMove(t *testing.T) {
	layout := record.New(record.Owner{}, shards(t, secretsAndEvents), time.Now()).Now()
	for list, fits := range map[string]bool{
		`{name: a, replicas: 1, resources: [{resource: events}, {resource: secrets}]}`:                                 true,
		`{name: a, resources: [{resource: secrets}, {resource: events}, {apiGroup: events.k8s.io, resource: events}]}`: true,
		`{name: b, resources: [{resource: secrets}, {resource: events}]}`:                                              false,
		`{name: a, resources: [{resource: secrets}, {resource: events}]}, {name: b, resources: [{resource: pods}]}`:    false,
		eventsInMemory: false,
	} {
		NewWithT(t).Expect(layout.Fits(shards(t, list))).To(Equal(fits), list)
	}
}

func TestOnlyANewRiskNeedsAcknowledging(t *testing.T) {
	const risky = `{name: a, storage: {type: EmptyDir}, resources: [{resource: secrets}]}`
	g := NewWithT(t)
	onDisk := record.New(record.Owner{}, shards(t, secretsAndEvents), time.Now())
	g.Expect(onDisk.Conflicts(shards(t, risky)).ToAggregate()).To(MatchError(ContainSubstring("secrets would be lost")))
	g.Expect(onDisk.Conflicts(shards(t, strings.Replace(risky, "EmptyDir", "EmptyDir, allowDataLoss: true", 1)))).To(BeEmpty())
	g.Expect(onDisk.Conflicts(shards(t, eventsInMemory))).To(BeEmpty())
	g.Expect(record.New(record.Owner{}, shards(t, risky), time.Now()).Conflicts(shards(t, strings.Replace(risky, "name: a", "name: b", 1)))).To(BeEmpty())
}
