update: true
status: {version: v1.34.3}
spec: {}
cases:
- name: defaults written out
  set: {spec.controllerAvailabilityPolicy: HighlyAvailable, spec.networking.serviceNetwork: [{cidr: "10.96.0.0/16"}], spec.etcd: {managed: {}, keyPrefix: /registry}}
- name: the running version pinned
  set: {spec.version: v1.34.3}
- name: the next version pinned
  set: {spec.version: v1.35.0}
- name: a lower version pinned
  set: {spec.version: v1.33.40}
  refused: 'spec.version: keep v1.34.3 or raise it'
- name: a version too far pinned
  set: {spec.version: v1.36.0}
  refused: 'spec.version: go from v1.34.3 to the next one first'
- name: the etcd version added
  set: {spec.etcd.managed.version: v3.7.4}
- name: shards added
  set: {spec.etcd.managed.shards: [{name: pods, replicas: 1, resources: [{apiGroup: "", resource: pods}]}]}
- name: an empty class added
  set: {spec.etcd.managed.storage.persistentVolume.storageClassName: ""}
- name: a size added
  set: {spec.etcd.managed.storage.persistentVolume.size: 4Gi}
  refused: 'spec.etcd.managed.storage.persistentVolume.size: volumes do not shrink'
- name: availability
  set: {spec.controllerAvailabilityPolicy: SingleReplica}
- name: a second family
  set: {spec.networking.serviceNetwork: [{cidr: "10.96.0.0/16"}, {cidr: "fd00::/112"}]}
  refused: 'spec.networking.serviceNetwork: after creation'
- name: the management type
  set: {spec.etcd: {managementType: Unmanaged, unmanaged: {endpoint: "https://a", tls: {clientSecret: {name: a}}}}}
  refused: 'spec.etcd.managementType: keep Managed'
