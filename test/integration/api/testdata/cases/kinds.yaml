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
- name: a custom resource
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "cert-manager.io", resource: certificates}}
- name: a custom resource with a built-in plural
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "serving.knative.dev", resource: services}}
- name: a custom resource under k8s.io
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "gateway.networking.k8s.io", resource: gateways}}
- name: a whole custom group, and one of its kinds elsewhere
  set:
    spec.etcd.managed.shards.1.resources.0: {apiGroup: tekton.dev, resource: "*"}
    spec.etcd.managed.shards.0: {name: runs, replicas: 1, resources: [{apiGroup: tekton.dev, resource: taskruns}]}
- name: a custom kind with the plural of a later version's
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: example.com, resource: clustertrustbundles}}
- name: a whole built-in group
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: apps, resource: "*"}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: stands only for a custom group'
- name: a custom kind by its Kind
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: tekton.dev, resource: TaskRun}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: "TaskRun" is not the plural of a custom kind'
- name: a path inside a custom plural
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: tekton.dev, resource: "../pods"}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: is not the plural of a custom kind'
- name: a custom group with a version
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: tekton.dev/v1, resource: taskruns}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: without a version'
- name: a misspelt built-in group
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: coordinaton.k8s.io, resource: leases}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: write {apiGroup: "coordination.k8s.io", resource: leases}'
  offline: 'spec.etcd.managed.shards[1].resources[0]: did you mean {apiGroup: "coordination.k8s.io", resource: leases}?'
- name: the router at all times
  set: {spec.etcd.router: Always}
- name: no router
  set: {spec.etcd.router: Never}
  refused: 'spec.etcd.router: Auto'
- name: CRDs
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "apiextensions.k8s.io", resource: customresourcedefinitions}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: in the default shard whatever the routes say'
- name: a singular
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "coordination.k8s.io", resource: lease}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: lease is singular, so it would not be routed; write the plural leases'
  offline: 'spec.etcd.managed.shards[1].resources[0]: did you mean {apiGroup: "coordination.k8s.io", resource: leases}?'
- name: a singular in y
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "networking.k8s.io", resource: NetworkPolicy}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: write the plural networkpolicies'
  offline: 'spec.etcd.managed.shards[1].resources[0]: resource: networkpolicies}?'
- name: a capital
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "", resource: Pods}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: Pods is not lower-case'
- name: a misspelling
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "apps", resource: deploymnets}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: write one of controllerrevisions, daemonsets, deployments'
  offline: 'spec.etcd.managed.shards[1].resources[0]: did you mean {apiGroup: "apps", resource: deployments}?'
- name: the wrong group
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "", resource: leases}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: leases is not in apiGroup ""'
- name: a group with a version
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "coordination.k8s.io/v1", resource: leases}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: {apiGroup: "coordination.k8s.io", resource: leases}'
- name: a kind with no storage
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "authentication.k8s.io", resource: tokenreviews}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: is not a stored kind'
- name: a route inside a plural
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "", resource: "pods#https://a"}}
  refused: 'spec.etcd.managed.shards[1].resources[0]: would not be routed'
- name: no apiGroup
  set: {spec.etcd.managed.shards.0.resources.0.apiGroup: null}
  refused: 'spec.etcd.managed.shards[0].resources[0].apiGroup: Required'
  offline: 'spec.etcd.managed.shards[0].resources[0].apiGroup: write apiGroup: ""'

- name: the newer Event API alone
  set: {spec.etcd.managed.shards.0.resources.0.apiGroup: events.k8s.io}
  refused: 'spec.etcd.managed.shards[0].resources: moves no data by itself'
- name: the newer Event API apart from core events
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "events.k8s.io", resource: events}}
  refused: 'spec.etcd.managed.shards[1].resources: list {apiGroup: "", resource: events} in this shard'
- name: the newer Event API beside core events
  set: {spec.etcd.managed.shards.0.resources.1: {apiGroup: events.k8s.io, resource: events}}

- name: a kind in two shards
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "", resource: events}}
  refused: 'spec.etcd.managed.shards: events is in both shard "events" and shard "leases"; list it once'
- name: a kind twice in one shard
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "", resource: nodes}}
  refused: 'spec.etcd.managed.shards[1].resources[1]: Duplicate'
  offline: 'spec.etcd.managed.shards[1].resources[1]: list each once'
- name: no kinds
  set: {spec.etcd.managed.shards.0.resources: []}
  refused: 'spec.etcd.managed.shards[0].resources: at least 1'
  offline: 'spec.etcd.managed.shards[0].resources: is empty'
- name: 21 kinds
  set: {spec.etcd.managed.shards.0.resources: [&r {apiGroup: "", resource: pods}, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r, *r]}
  refused: 'spec.etcd.managed.shards[0].resources: at most 20'

- name: a kind that 1.34 serves
  set: {spec.etcd.managed.shards.1.resources.0: {apiGroup: "resource.k8s.io", resource: resourceslices}}
- name: that kind on 1.33
  set: {spec.version: v1.33.4, spec.etcd.managed.shards.1.resources.0: {apiGroup: "resource.k8s.io", resource: resourceslices}}
  refused: 'spec.etcd.managed.shards: shard "leases" lists resourceslices, which Kubernetes v1.33.4 does not serve'
- name: a kind that 1.37 serves
  set: {spec.version: v1.37.0, spec.etcd.managed.shards.1.resources.0: {apiGroup: "certificates.k8s.io", resource: clustertrustbundles}}
- name: that kind on 1.36
  set: {spec.version: v1.36.10, spec.etcd.managed.shards.1.resources.0: {apiGroup: "certificates.k8s.io", resource: clustertrustbundles}}
  refused: 'spec.etcd.managed.shards: does not serve'
