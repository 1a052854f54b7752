# What the schema says of pod settings. The pods that they make are judged by the operator.
spec:
  etcd:
    managed:
      shards:
      - {name: events, replicas: 1, resources: [{apiGroup: "", resource: events}]}
cases:
- name: every field
  set:
    spec.components.kubeAPIServer:
      labels: {team: a}
      annotations: {example.com/note: "{{ . }}"}
      priorityClassName: gold
      resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: "1.5"}}
      patches:
      - strategicMerge: {spec: {affinity: null, volumes: [{name: a, emptyDir: {}}, {name: b, $patch: delete}]}}
      - json:
        - {op: add, path: /spec/terminationGracePeriodSeconds, value: 90}
        - {op: add, path: /spec/schedulerName, value: other}
        - {op: add, path: /spec/tolerations, value: [{operator: Exists}]}
        - {op: remove, path: /spec/topologySpreadConstraints}
- name: the label that routes
  set: {spec.components.kubeScheduler.labels: {app: kube-apiserver}}
  refused: "spec.components.kubeScheduler.labels: cannot set app"
- name: the label that routes, on a shard
  set: {spec.etcd.managed.shards.0.pods: {labels: {app: etcd}}}
  refused: "spec.etcd.managed.shards[0].pods.labels: cannot set app"
- name: a priority class that cannot exist
  set: {spec.etcd.managed.pods.priorityClassName: Very High}
  refused: "spec.etcd.managed.pods.priorityClassName: is not the name of a PriorityClass"
- name: a patch of no kind
  set: {spec.components.etcd.patches: [{}]}
  refused: "spec.components.etcd.patches[0]: needs either strategicMerge or json"
- name: a patch of both kinds
  set: {spec.components.etcd.patches: [{strategicMerge: {}, json: [{op: remove, path: /spec/affinity}]}]}
  refused: "spec.components.etcd.patches[0]: needs either strategicMerge or json"
- name: a patch as text
  set: {spec.components.etcd.patches: [{strategicMerge: "spec: {}"}]}
  refused: "spec.components.etcd.patches[0].strategicMerge: must be"
- name: an operation that could double the template each time
  set: {spec.components.etcd.patches: [{json: [{op: copy, path: /spec/volumes/-}]}]}
  refused: "spec.components.etcd.patches[0].json[0].op: copy"
- name: a path that is not a pointer
  set: {spec.components.etcd.patches: [{json: [{op: remove, path: spec.affinity}]}]}
  refused: "spec.components.etcd.patches[0].json[0].path: must start with /spec/"
- name: a cpu that reads as a number with a fraction
  set: {spec.components.etcd.resources.requests.cpu: 0.5}
  refused: "spec.components.etcd.resources.requests.cpu: must be"
  offline: "spec.components.etcd.resources.requests[cpu]: in quotes"
- name: a quantity that takes minutes to parse
  set: {spec.etcd.managed.shards.0.pods.resources.limits.memory: "1e-999999999"}
  refused: "spec.etcd.managed.shards[0].pods.resources.limits.memory: should match"
  offline: "spec.etcd.managed.shards[0].pods.resources.limits[memory]: exponent of over two digits"
- name: fifteen apiservers
  set: {spec.components.kubeAPIServer.replicas: 15}
- name: sixteen apiservers
  set: {spec.components.kubeAPIServer.replicas: 16}
  refused: "spec.components.kubeAPIServer.replicas: 15"
- name: no apiserver
  set: {spec.components.kubeAPIServer.replicas: 0}
  refused: "spec.components.kubeAPIServer.replicas: 1"
