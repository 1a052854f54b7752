update: true
spec:
  etcd:
    managementType: Unmanaged
    unmanaged:
      endpoint: https://etcd.example.com:2379
      tls: {clientSecret: {name: etcd-client}}
      shards:
      - {name: events, endpoint: "https://events.example.com:2379", resources: [{apiGroup: "", resource: events}]}
cases:
- name: another identity
  set: {spec.etcd.unmanaged.tls.clientSecret.name: renewed}
- name: the endpoint
  set: {spec.etcd.unmanaged.endpoint: "https://other:2379"}
  refused: 'spec.etcd.unmanaged.endpoint: keep https://etcd.example.com:2379'
- name: a shard's endpoint
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://other:2379"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: after creation'
- name: a route
  set: {spec.etcd.unmanaged.shards.0.resources.0.resource: pods}
  refused: 'spec.etcd.unmanaged.shards[0].resources: after creation'
- name: all shards dropped
  set: {spec.etcd.unmanaged.shards: null}
  refused: 'spec.etcd.unmanaged.shards: after creation'
- name: the etcd block dropped
  set: {spec.etcd: null}
  refused: 'spec.etcd.managementType: keep Unmanaged'
- name: a version pinned before the plane runs
  set: {spec.version: v1.34.3}
