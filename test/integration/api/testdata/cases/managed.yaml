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
- name: a name of 48 characters
  set: {spec.etcd.managed.shards.0.name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
- name: a name of 49
  set: {spec.etcd.managed.shards.0.name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
  refused: 'spec.etcd.managed.shards[0].name: 48'
- name: a name that is a digit
  set: {spec.etcd.managed.shards.0.name: "0"}
- name: a capital in a name
  set: {spec.etcd.managed.shards.0.name: Events}
  refused: 'spec.etcd.managed.shards[0].name: use lower-case letters'
- name: an empty name
  set: {spec.etcd.managed.shards.0.name: ""}
  refused: 'spec.etcd.managed.shards[0].name: use lower-case letters'
- name: the name default
  set: {spec.etcd.managed.shards.0.name: default}
  refused: 'spec.etcd.managed.shards[0].name: choose another name'
- name: a name twice
  set: {spec.etcd.managed.shards.0.name: leases}
  refused: 'spec.etcd.managed.shards[1]: Duplicate'
  offline: 'spec.etcd.managed.shards[1]: list each once'
- name: an empty list of shards
  set: {spec.etcd.managed.shards: []}
  refused: 'spec.etcd.managed.shards: at least 1'
  offline: 'spec.etcd.managed.shards: leave it out'
- name: 11 shards
  set: {spec.etcd.managed.shards: [*events, *leases, *leases, *leases, *leases, *leases, *leases, *leases, *leases, *leases, *leases]}
  refused: 'spec.etcd.managed.shards: at most 10'
- name: two members
  set: {spec.etcd.managed.shards.0.replicas: 2}
  refused: 'spec.etcd.managed.shards[0].replicas: 2 members cannot survive a failure; use 1 or 3'
- name: five members
  set: {spec.etcd.managed.shards.0.replicas: 5}
  refused: 'spec.etcd.managed.shards[0].replicas: cannot have 5 members'
- name: no count of members
  set: {spec.etcd.managed.shards.0.replicas: null}
  refused: 'spec.etcd.managed.shards[0].replicas: Required'
  offline: 'spec.etcd.managed.shards[0].replicas: is required'

- name: Managed with no block
  set: {spec.etcd.managed: null}
  refused: 'spec.etcd.managed: write managed: {} for the defaults'
- name: an empty block
  set: {spec.etcd.managed: {}}
- name: Unmanaged with the managed block
  set: {spec.etcd.managementType: Unmanaged}
  refused: 'spec.etcd.managed: is allowed only when managementType is Managed'
- name: an unknown management type
  set: {spec.etcd.managementType: managed}
  refused: 'spec.etcd.managementType: Unsupported'
  offline: 'spec.etcd.managementType: did you mean Managed?'
- name: the default shard in memory
  set: {spec.etcd.managed.storage.type: EmptyDir}
  refused: 'spec.etcd.managed.storage.type: PersistentVolume'
- name: memory with a claim
  set: {spec.etcd.managed.shards.0.storage.persistentVolume: {storageClassName: fast}}
  refused: 'spec.etcd.managed.shards[0].storage.persistentVolume: is allowed only when type is PersistentVolume'
- name: a bad class
  set: {spec.etcd.managed.shards.1.storage: {type: PersistentVolume, persistentVolume: {storageClassName: Fast}}}
  refused: 'spec.etcd.managed.shards[1].storage.persistentVolume.storageClassName: is not the name of a StorageClass'
- name: no class at all
  set: {spec.etcd.managed.storage.persistentVolume.storageClassName: ""}
- name: empty scheduling
  set: {spec.etcd.managed.scheduling: {}}
  refused: 'spec.etcd.managed.scheduling: at least 1'
  offline: 'spec.etcd.managed.scheduling: is empty'

- name: a size in bytes
  set: {spec.etcd.managed.storage.persistentVolume.size: 8589934592}
- name: a size with an exponent
  set: {spec.etcd.managed.storage.persistentVolume.size: "8e9"}
- name: a size of zero
  set: {spec.etcd.managed.storage.persistentVolume.size: 0}
  refused: 'spec.etcd.managed.storage.persistentVolume.size: above zero'
- name: a size that is no quantity
  set: {spec.etcd.managed.storage.persistentVolume.size: 8GB}
  refused: 'spec.etcd.managed.storage.persistentVolume.size: such as 8Gi'
- name: a shard's own size
  set: {spec.etcd.managed.shards.0.storage: {size: 20Gi}}
- name: a shard's size with a huge exponent
  set: {spec.etcd.managed.shards.0.storage: {size: "1e-999999999"}}
  refused: 'spec.etcd.managed.shards[0].storage.size: should match'
  offline: 'spec.etcd.managed.shards[0].storage.size: is not a quantity'
- name: a huge exponent
  set: {spec.etcd.managed.storage.persistentVolume.size: "1e-999999999"}
  refused: 'spec.etcd.managed.storage.persistentVolume.size: such as 8Gi'
- name: an exponent that Go cannot decode
  set: {spec.etcd.managed.shards.0.quota: "1e1.5"}
  refused: 'spec.etcd.managed.shards[0].quota: should match'
  offline: 'spec.etcd.managed.shards[0].quota: is not a quantity'
- name: a quota of half a gibibyte
  set: {spec.etcd.managed.quota: 0.5Gi}
- name: a quota of zero
  set: {spec.etcd.managed.shards.0.quota: 0Gi}
  refused: 'spec.etcd.managed.shards[0].quota: more than zero'
- name: a negative quota
  set: {spec.etcd.managed.quota: -1}
  refused: 'spec.etcd.managed.quota: more than zero'

- name: defragmentation at its limits
  set: {spec.etcd.managed.defrag: {interval: 1s, minSize: 0, minFreePercent: 99}}
- name: an interval under a second
  set: {spec.etcd.managed.defrag.interval: 999ms}
  refused: 'spec.etcd.managed.defrag.interval: at least 1s'
- name: an interval in days
  set: {spec.etcd.managed.defrag.interval: 1d}
  refused: 'spec.etcd.managed.defrag.interval: such as 90s'
- name: no free share
  set: {spec.etcd.managed.defrag.minFreePercent: 0}
  refused: 'spec.etcd.managed.defrag.minFreePercent: greater than or equal to 1'
- name: all free
  set: {spec.etcd.managed.defrag.minFreePercent: 100}
  refused: 'spec.etcd.managed.defrag.minFreePercent: less than or equal to 99'

- name: the oldest etcd
  set: {spec.etcd.managed.version: v3.6.17}
- name: the oldest etcd 3.7
  set: {spec.etcd.managed.version: v3.7.4}
- name: too old a 3.6
  set: {spec.etcd.managed.version: v3.6.16}
  refused: 'spec.etcd.managed.version: v3.6.17 or a later'
- name: too old a 3.7
  set: {spec.etcd.managed.version: v3.7.3}
  refused: 'spec.etcd.managed.version: v3.7.4 or a later'

- name: a restore
  set: {spec.etcd.managed.storage.restoreSnapshotURL: ["s3://bucket/snapshot"]}
- name: a restore over plain HTTP
  set: {spec.etcd.managed.storage.restoreSnapshotURL: ["http://example.com/snapshot"]}
  refused: 'spec.etcd.managed.storage.restoreSnapshotURL: must start with https:// or s3://'
- name: a key in AWS
  set: {spec.etcd.managed.backup: {platform: AWS, aws: {kmsKeyARN: "arn:aws-us-gov:kms:us-gov-west-1:123456789012:key/a-1"}}}
- name: a key in Azure
  set: {spec.etcd.managed.backup: {platform: Azure, azure: {encryptionKeyURL: "https://v.managedhsm.azure.net/keys/k/1"}}}
- name: a bad ARN
  set: {spec.etcd.managed.backup: {platform: AWS, aws: {kmsKeyARN: key}}}
  refused: 'spec.etcd.managed.backup.aws.kmsKeyARN: is not the ARN'
- name: a platform without its block
  set: {spec.etcd.managed.backup: {platform: Azure}}
  refused: 'spec.etcd.managed.backup.azure: is required when platform is Azure'
- name: a limit that no move would end under
  set: {spec.etcd.managed.moves.bytesPerSecond: 0}
  refused: 'spec.etcd.managed.moves.bytesPerSecond: from 1Ki'
