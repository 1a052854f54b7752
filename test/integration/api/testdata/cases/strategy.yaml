spec:
  etcd: {managed: {shards: [{name: events, replicas: 3, resources: [{apiGroup: "", resource: events}]}]}}
cases:
- name: the default
  set: {spec.etcd.managed.updateStrategy: {}}
- name: OnDelete
  set: {spec.etcd.managed.shards.0.updateStrategy: {type: OnDelete}}
- name: a partition
  set: {spec.etcd.managed.shards.0.updateStrategy: {rollingUpdate: {partition: 2}}}
- name: a partition of zero
  set: {spec.etcd.managed.updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}}
- name: surge
  set: {spec.etcd.managed.shards.0.updateStrategy: {rollingUpdate: {partition: 0, maxSurge: 1}}}
  refused: 'spec.etcd.managed.shards[0].updateStrategy.rollingUpdate.maxSurge: cannot exist twice'
- name: surge in percent
  set: {spec.etcd.managed.updateStrategy: {rollingUpdate: {partition: 0, maxSurge: 25%}}}
  refused: 'spec.etcd.managed.updateStrategy.rollingUpdate.maxSurge: cannot exist twice'
- name: a rolling block with OnDelete
  set: {spec.etcd.managed.updateStrategy: {type: OnDelete, rollingUpdate: {partition: 1}}}
  refused: 'spec.etcd.managed.updateStrategy.rollingUpdate: only when type is RollingUpdate'
- name: a rolling block with no partition
  set: {spec.etcd.managed.updateStrategy: {rollingUpdate: {}}}
  refused: 'spec.etcd.managed.updateStrategy.rollingUpdate.partition: is required'
- name: a negative partition
  set: {spec.etcd.managed.updateStrategy: {rollingUpdate: {partition: -1}}}
  refused: 'spec.etcd.managed.updateStrategy.rollingUpdate.partition: must not be negative'
- name: an unknown type
  set: {spec.etcd.managed.updateStrategy: {type: Recreate}}
  refused: 'spec.etcd.managed.updateStrategy.type: RollingUpdate'
