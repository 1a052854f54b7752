update: true
status: {version: v1.34.3}
spec:
  version: v1.34.3
  etcd:
    managementType: Managed
    managed:
      storage: {type: PersistentVolume, persistentVolume: {size: 8Gi, storageClassName: fast}}
      shards:
      - &events {name: events, replicas: 1, storage: {type: EmptyDir}, resources: [{apiGroup: "", resource: events}]}
      - &leases {name: leases, replicas: 3, resources: [{apiGroup: coordination.k8s.io, resource: leases}, {apiGroup: "", resource: nodes}]}
cases:
- name: shards in another order
  set: {spec.etcd.managed.shards: [*leases, *events]}
- name: kinds in another order
  set: {spec.etcd.managed.shards.1.resources: [{apiGroup: "", resource: nodes}, {apiGroup: coordination.k8s.io, resource: leases}]}
- name: the size in another unit
  set: {spec.etcd.managed.storage.persistentVolume.size: 8192Mi}
- name: the size in bytes
  set: {spec.etcd.managed.storage.persistentVolume.size: 8589934592}
- name: the default size dropped
  set: {spec.etcd.managed.storage.persistentVolume.size: null}
- name: inherited storage written out
  set: {spec.etcd.managed.shards.1.storage: {type: PersistentVolume, persistentVolume: {storageClassName: fast}}}
- name: the running version unpinned
  set: {spec.version: null}
- name: quotas
  set: {spec.etcd.managed.quota: 1Gi, spec.etcd.managed.shards.0.quota: 512Mi}
- name: scheduling
  set: {spec.etcd.managed.scheduling.nodeSelector: {a: b}, spec.etcd.managed.shards.0.scheduling.tolerations: [{operator: Exists}]}
- name: defragmentation
  set: {spec.etcd.managed.defrag.interval: 1h}
- name: the backup key
  set: {spec.etcd.managed.backup: {platform: AWS, aws: {kmsKeyARN: "arn:aws:kms:eu-west-1:123456789012:key/a"}}}
- name: placement and images
  set: {spec.nodeSelector: {a: b}, spec.tolerations: [{operator: Exists}], spec.images.mirror: example.com}
- name: policies
  set: {spec.pausedUntil: "true", spec.deletionPolicy: Delete, spec.adoptRetainedData: true}
- name: the profile
  set: {spec.configuration.apiServer.tlsSecurityProfile: {type: Modern}}

- name: a kind added
  set: {spec.etcd.managed.shards.1.resources.2: {apiGroup: "", resource: pods}}
- name: a durable kind added to memory
  set: {spec.etcd.managed.shards.0.resources.1: {apiGroup: "", resource: pods}}
  refused: 'spec.etcd.managed.shards: storage.allowDataLoss to true'
- name: a durable kind added to memory, knowingly
  set: {spec.etcd.managed.shards.0.resources.1: {apiGroup: "", resource: pods}, spec.etcd.managed.shards.0.storage.allowDataLoss: true}
- name: leases moved to memory
  set: {spec.etcd.managed.shards.0.resources.1: {apiGroup: coordination.k8s.io, resource: leases}, spec.etcd.managed.shards.1.resources.0: null}
- name: a shard added
  set: {spec.etcd.managed.shards.2: {name: pods, replicas: 1, resources: [{apiGroup: "", resource: pods}]}}
- name: a shard removed
  set: {spec.etcd.managed.shards.1: null}
- name: a shard renamed
  set: {spec.etcd.managed.shards.0.name: noisy}
- name: all shards dropped
  set: {spec.etcd.managed.shards: null}
- name: the etcd block dropped
  set: {spec.etcd: null}
- name: the spec dropped
  set: {spec: null}
- name: a limit for moves
  set: {spec.etcd.managed.moves.bytesPerSecond: 10Mi}
- name: members
  set: {spec.etcd.managed.shards.0.replicas: 3}
- name: a shard's storage dropped
  set: {spec.etcd.managed.shards.0.storage: null}
- name: a shard's storage added
  set: {spec.etcd.managed.shards.1.storage: {type: EmptyDir, allowDataLoss: true}}
- name: a shard with a durable kind put into memory
  set: {spec.etcd.managed.shards.1.storage: {type: EmptyDir}}
  refused: 'spec.etcd.managed.shards: storage.allowDataLoss to true'
- name: a shard's class
  set: {spec.etcd.managed.shards.1.storage: {type: PersistentVolume, persistentVolume: {storageClassName: slow}}}
- name: the size
  set: {spec.etcd.managed.storage.persistentVolume.size: 16Gi}
- name: the class
  set: {spec.etcd.managed.storage.persistentVolume.storageClassName: slow}
- name: the storage dropped
  set: {spec.etcd.managed.storage: null}
- name: a restore added
  set: {spec.etcd.managed.storage.restoreSnapshotURL: ["s3://bucket/b"]}
  refused: 'spec.etcd.managed.storage.restoreSnapshotURL: after creation'
- name: a later patch release
  set: {spec.version: v1.34.10}
- name: an earlier patch release
  set: {spec.version: v1.34.2}
  refused: 'spec.version: has no downgrades'
- name: a range for pods added
  set: {spec.networking.clusterNetwork: [{cidr: 10.244.0.0/16}]}
- name: a smaller size
  set: {spec.etcd.managed.storage.persistentVolume.size: 8191Mi}
  refused: 'spec.etcd.managed.storage.persistentVolume.size: volumes do not shrink'
- name: a smaller size in bytes
  set: {spec.etcd.managed.storage.persistentVolume.size: 8589934591}
  refused: 'spec.etcd.managed.storage.persistentVolume.size: volumes do not shrink'
- name: a restore for a plane that has data
  set: {spec.restore: {from: "s3://bucket/b"}}
  refused: 'spec.restore: applies only to a new plane'
- name: a signing key for a plane that has one
  set: {spec.certificates.serviceAccountKey: {name: sa, key: sa.key}}
  refused: 'spec.certificates.serviceAccountKey: applies only to a new plane'
- name: quiesced
  set: {spec.quiesced: true}
