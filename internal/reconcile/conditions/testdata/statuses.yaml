after a failed read:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: timeout (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#reconcilefailed)
    observedGeneration: 2
    reason: ReconcileFailed
    status: "True"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 1
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: timeout (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#reconcilefailed)
    observedGeneration: 2
    reason: ReconcileFailed
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: timeout (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#reconcilefailed)
    observedGeneration: 2
    reason: ReconcileFailed
    status: "True"
    type: Reconciling
  observedGeneration: 1
deleting:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane is being deleted
    observedGeneration: 2
    reason: Deleting
    status: "False"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane is being deleted
    observedGeneration: 2
    reason: Deleting
    status: "True"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane is being deleted
    observedGeneration: 2
    reason: Deleting
    status: "False"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane is being deleted
    observedGeneration: 2
    reason: Deleting
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane is being deleted
    observedGeneration: 2
    reason: Deleting
    status: "True"
    type: Reconciling
  observedGeneration: 2
founding:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'kube-apiserver cannot start until every shard serves; shard events:
      it is being founded'
    observedGeneration: 2
    reason: APIServerUnavailable
    status: "False"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: it is being founded'
    observedGeneration: 2
    reason: Founding
    status: "True"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: it is being founded'
    observedGeneration: 2
    reason: EtcdWaitingForQuorum
    status: "False"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: it is being founded'
    observedGeneration: 2
    reason: Founding
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: it is being founded'
    observedGeneration: 2
    reason: Founding
    status: "True"
    type: Reconciling
  observedGeneration: 2
healthy:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Ready
  observedGeneration: 2
hibernated:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing runs until spec.hibernated is removed
    observedGeneration: 2
    reason: Hibernated
    status: "False"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing runs until spec.hibernated is removed
    observedGeneration: 2
    reason: Hibernated
    status: "False"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing runs until spec.hibernated is removed
    observedGeneration: 2
    reason: Hibernated
    status: "True"
    type: Ready
  observedGeneration: 2
hibernated without an address:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing runs until spec.hibernated is removed
    observedGeneration: 2
    reason: Hibernated
    status: "False"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing runs until spec.hibernated is removed
    observedGeneration: 2
    reason: Hibernated
    status: "False"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing runs until spec.hibernated is removed
    observedGeneration: 2
    reason: Hibernated
    status: "True"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the Service has no address
    observedGeneration: 2
    reason: AwaitingAddress
    status: "False"
    type: Exposed
  observedGeneration: 2
hibernating:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane waits for its pods to end
    observedGeneration: 2
    reason: Hibernating
    status: "False"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane waits for its pods to end
    observedGeneration: 2
    reason: Hibernating
    status: "True"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane waits for its pods to end
    observedGeneration: 2
    reason: Hibernating
    status: "False"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane waits for its pods to end
    observedGeneration: 2
    reason: Hibernating
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the plane waits for its pods to end
    observedGeneration: 2
    reason: Hibernating
    status: "True"
    type: Reconciling
  observedGeneration: 2
paused:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is changed while spec.pausedUntil is "true"
    observedGeneration: 2
    reason: Paused
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is changed while spec.pausedUntil is "true"
    observedGeneration: 2
    reason: Paused
    status: "True"
    type: Ready
  observedGeneration: 2
paused from the start:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing has been made for this plane yet
    observedGeneration: 2
    reason: NotStarted
    status: "False"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is changed while spec.pausedUntil is "true"
    observedGeneration: 2
    reason: Paused
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing has been made for this plane yet
    observedGeneration: 2
    reason: NotStarted
    status: "False"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is changed while spec.pausedUntil is "true"
    observedGeneration: 2
    reason: Paused
    status: "True"
    type: Ready
  observedGeneration: 2
paused without a member:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is changed while spec.pausedUntil is "true"
    observedGeneration: 2
    reason: Paused
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 does not answer; the shard serves, but cannot
      lose another member (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#memberunhealthy)'
    observedGeneration: 2
    reason: MemberUnhealthy
    status: "True"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: 0 of its 3 members serve'
    observedGeneration: 2
    reason: MemberMissing
    status: "False"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 does not answer; the shard serves, but cannot
      lose another member (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#memberunhealthy)'
    observedGeneration: 2
    reason: MemberUnhealthy
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 does not answer; the shard serves, but cannot
      lose another member (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#memberunhealthy)'
    observedGeneration: 2
    reason: MemberUnhealthy
    status: "True"
    type: Stalled
  observedGeneration: 2
quiesced:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: no apiserver runs until spec.quiesced is removed
    observedGeneration: 2
    reason: Quiesced
    status: "False"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: no apiserver runs until spec.quiesced is removed
    observedGeneration: 2
    reason: Quiesced
    status: "True"
    type: Ready
  observedGeneration: 2
refused:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: spec.version is too low
    observedGeneration: 2
    reason: InvalidSpec
    status: "False"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: spec.version is too low
    observedGeneration: 2
    reason: InvalidSpec
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: spec.version is too low
    observedGeneration: 2
    reason: InvalidSpec
    status: "True"
    type: Stalled
  observedGeneration: 2
replacing a member:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 is being replaced'
    observedGeneration: 2
    reason: ReplacingMember
    status: "True"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 is being replaced (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#replacingmember)'
    observedGeneration: 2
    reason: ReplacingMember
    status: "True"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 is being replaced (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#replacingmember)'
    observedGeneration: 2
    reason: ReplacingMember
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 is being replaced (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#replacingmember)'
    observedGeneration: 2
    reason: ReplacingMember
    status: "True"
    type: Reconciling
  observedGeneration: 2
restarting:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: 1 of 3 members are yet to be updated; no action needed'
    observedGeneration: 2
    reason: RestartingMembers
    status: "True"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: 1 of 3 members are yet to be updated; no action needed'
    observedGeneration: 2
    reason: RestartingMembers
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: 1 of 3 members are yet to be updated; no action needed'
    observedGeneration: 2
    reason: RestartingMembers
    status: "True"
    type: Reconciling
  observedGeneration: 2
rolled back:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: its last good pod template is back, because on the new
      one a member did not start; correct the spec to try again (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#rolledback)'
    observedGeneration: 2
    reason: RolledBack
    status: "True"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: its last good pod template is back, because on the new
      one a member did not start; correct the spec to try again (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#rolledback)'
    observedGeneration: 2
    reason: RolledBack
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: its last good pod template is back, because on the new
      one a member did not start; correct the spec to try again (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#rolledback)'
    observedGeneration: 2
    reason: RolledBack
    status: "True"
    type: Stalled
  observedGeneration: 2
with an overdue backup:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: ""
    observedGeneration: 2
    reason: Overdue
    status: "True"
    type: BackupOverdue
  observedGeneration: 2
with an unsupported field:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'spec.x: Forbidden: remove it'
    observedGeneration: 2
    reason: UnsupportedField
    status: "False"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Ready
  observedGeneration: 2
without a member:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 does not answer; the shard serves, but cannot
      lose another member (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#memberunhealthy)'
    observedGeneration: 2
    reason: MemberUnhealthy
    status: "True"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: 0 of its 3 members serve'
    observedGeneration: 2
    reason: MemberMissing
    status: "False"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 does not answer; the shard serves, but cannot
      lose another member (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#memberunhealthy)'
    observedGeneration: 2
    reason: MemberUnhealthy
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: etcd-events-0 does not answer; the shard serves, but cannot
      lose another member (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#memberunhealthy)'
    observedGeneration: 2
    reason: MemberUnhealthy
    status: "True"
    type: Reconciling
  observedGeneration: 2
without a quorum:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: recover it (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#quorumlost)'
    observedGeneration: 2
    reason: QuorumLost
    status: "True"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: it is being founded'
    observedGeneration: 2
    reason: EtcdWaitingForQuorum
    status: "False"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: 0 of its 3 members serve'
    observedGeneration: 2
    reason: MemberMissing
    status: "False"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: recover it (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#quorumlost)'
    observedGeneration: 2
    reason: QuorumLost
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'shard events: recover it (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#quorumlost)'
    observedGeneration: 2
    reason: QuorumLost
    status: "True"
    type: Stalled
  observedGeneration: 2
without an address:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the API serves
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is failing
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the Service has no address
    observedGeneration: 2
    reason: AwaitingAddress
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the Service has no address
    observedGeneration: 2
    reason: AwaitingAddress
    status: "False"
    type: Exposed
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the Service has no address
    observedGeneration: 2
    reason: AwaitingAddress
    status: "True"
    type: Reconciling
  observedGeneration: 2
without an apiserver:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: no kube-apiserver is ready yet
    observedGeneration: 2
    reason: APIServerUnavailable
    status: "False"
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: 'not a fault yet: no kube-apiserver is ready yet'
    observedGeneration: 2
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has a quorum
    observedGeneration: 2
    reason: QuorumAvailable
    status: "True"
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 2
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: no kube-apiserver is ready yet
    observedGeneration: 2
    reason: APIServerUnavailable
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: no kube-apiserver is ready yet
    observedGeneration: 2
    reason: APIServerUnavailable
    status: "True"
    type: Reconciling
  observedGeneration: 2
without its record:
  conditions:
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: restore it
    observedGeneration: 2
    reason: RecordLost
    status: Unknown
    type: Available
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: nothing is under way
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: restore it (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#recordlost)
    observedGeneration: 2
    reason: RecordLost
    status: "True"
    type: Degraded
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: the spec is valid
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: ValidConfiguration
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: restore it
    observedGeneration: 2
    reason: RecordLost
    status: Unknown
    type: EtcdAvailable
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: every shard has its members on different nodes
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: SurvivesNodeLoss
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: restore it (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#recordlost)
    observedGeneration: 2
    reason: RecordLost
    status: "False"
    type: Ready
  - lastTransitionTime: "1970-01-01T00:00:00Z"
    message: restore it (https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md#recordlost)
    observedGeneration: 2
    reason: RecordLost
    status: "True"
    type: Stalled
  observedGeneration: 2
