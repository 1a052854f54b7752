# Each case sets fields of a plane with a shard "events" in memory. `refused` lists, for each problem,
# its field and then part of its message. `etcd` and `apiserver` are short for one strategic merge of a pod's spec.
- {name: a label of ours, components: {etcd: {labels: {shardplane.io/shard: x}}}, refused: ["spec.components.etcd.labels[shardplane.io/shard]: is reserved"]}
- {name: another layout's label, components: {kubeScheduler: {labels: {shardplane.io/layout: "1"}}}, refused: ["spec.components.kubeScheduler.labels[shardplane.io/layout]: is reserved"]}
- {name: the label that the operator watches, components: {kubeAPIServer: {labels: {app.kubernetes.io/managed-by: helm}}}, refused: ["spec.components.kubeAPIServer.labels[app.kubernetes.io/managed-by]: is reserved"]}
- {name: a controller's label, events: {labels: {statefulset.kubernetes.io/pod-name: etcd-0}}, refused: ["spec.etcd.managed.shards[0].pods.labels[statefulset.kubernetes.io/pod-name]: is reserved"]}
- {name: a label's value, components: {etcd: {labels: {team: a b}}}, refused: ['spec.components.etcd.labels[team]: "a b" is not allowed']}
- {name: labels that only look like ours, components: {etcd: {labels: {app.kubernetes.io/name: etcd, notshardplane.io/a: b}}}}
- {name: an annotation of ours, components: {etcd: {annotations: {Shardplane.io/restart: now}}}, refused: ["spec.components.etcd.annotations[Shardplane.io/restart]: is Shardplane's own"]}
- {name: a mirror pod, components: {etcd: {annotations: {kubernetes.io/config.mirror: x}}}, refused: ["spec.components.etcd.annotations[kubernetes.io/config.mirror]: changes how Kubernetes runs"]}
- {name: the autoscaler's annotation, components: {etcd: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}}}
- name: the selector, by a patch
  components: {kubeScheduler: {patches: [{strategicMerge: {metadata: {labels: {app: kube-apiserver}}}}]}}
  refused: ["spec.components.kubeScheduler.patches[0]: metadata.labels[app]: is reserved"]
- name: the selector, removed
  components: {kubeScheduler: {patches: [{json: [{op: remove, path: /metadata/labels/app}]}]}}
  refused: ["spec.components.kubeScheduler.patches[0]: metadata.labels[app]: is reserved"]
- name: a finalizer
  components: {kubeScheduler: {patches: [{strategicMerge: {metadata: {finalizers: [a/b]}}}]}}
  refused: ["spec.components.kubeScheduler.patches[0]: metadata.finalizers: is not supported"]

- name: a limit below a volume in memory
  components: {etcd: {resources: {limits: {memory: 1Gi}}}}
  refused: ["spec.components.etcd.resources.limits[memory]: give such a shard 1536Mi or more"]
- {name: that limit on the shards on disk only, components: {etcd: {resources: {limits: {memory: 1Gi}}}}, events: {resources: {}}}
- {name: a request above its limit, events: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}, refused: ["spec.etcd.managed.shards[0].pods.resources.requests[cpu]: 2 is above the limit of 1"]}
- {name: memory with no unit, events: {resources: {requests: {memory: 512}}}, refused: ["spec.etcd.managed.shards[0].pods.resources.requests[memory]: give a unit"]}
- {name: a negative request, events: {resources: {requests: {cpu: -1}}}, refused: ["spec.etcd.managed.shards[0].pods.resources.requests[cpu]: must be from 0"]}
- {name: an unknown resource, events: {resources: {requests: {ram: 1Gi}}}, refused: ["spec.etcd.managed.shards[0].pods.resources.requests[ram]: use cpu, memory"]}

- {name: flags, apiserver: {containers: [{name: kube-apiserver, args: [--etcd-servers=x]}]}, refused: ["spec.containers[kube-apiserver].args: cannot be changed"]}
- {name: a probe, etcd: {containers: [{name: etcd, readinessProbe: null}]}, refused: ["spec.containers[etcd].readinessProbe: cannot be changed"]}
- {name: a port of ours, etcd: {containers: [{name: etcd, ports: [{containerPort: 80}]}]}, refused: ["spec.containers[etcd].ports: cannot be changed"]}
- {name: an image, etcd: {initContainers: [{name: prepare-member, image: x}]}, refused: ["spec.initContainers[prepare-member].image: set it in spec.images"]}
- {name: a container removed, etcd: {containers: [{name: etcd-defrag, $patch: delete}]}, refused: ["spec.containers[etcd-defrag]: cannot be removed"]}
- {name: the service account, etcd: {serviceAccountName: x}, refused: ["spec.serviceAccountName: cannot be changed, because the pod's rights"]}
- {name: the hostname, etcd: {hostname: x}, refused: ["spec.hostname: cannot be changed, because members are found"]}
- {name: a readiness gate, apiserver: {readinessGates: [{conditionType: x}]}, refused: ["spec.readinessGates: not known to be safe"]}
- {name: a shorter grace period, apiserver: {terminationGracePeriodSeconds: 1}, refused: ["spec.terminationGracePeriodSeconds: must be from 75"]}
- {name: the data volume, etcd: {volumes: [{name: data, emptyDir: {medium: ""}}]}, refused: ["spec.volumes[data]: would take the place", "spec.volumes[data]: cannot be changed"]}
- {name: a member's claim, apiserver: {volumes: [{name: a, persistentVolumeClaim: {claimName: data-etcd-2}}]}, refused: ["claimName: is an etcd member's data"]}
- {name: the token's volume, etcd: {volumes: [{name: kube-api-access-x, emptyDir: {}}]}, refused: ["spec.volumes[kube-api-access-x]: would take the place"]}
- {name: the keys' volume, apiserver: {volumes: [{name: pki, projected: {defaultMode: 256}}]}, refused: ["spec.volumes[pki]: cannot be changed"]}
- name: the keys' mount
  apiserver: {containers: [{name: kube-apiserver, volumeMounts: [{mountPath: /etc/shardplane/pki, $patch: delete}]}]}
  refused: ["volumeMounts[/etc/shardplane/pki]: cannot be changed or removed"]
- name: mounts that hide the keys
  apiserver:
    volumes: [{name: a, emptyDir: {}}]
    containers: [{name: kube-apiserver, volumeMounts: [{name: a, mountPath: /mnt/../etc/shardplane/pki/root-ca}, {name: a, mountPath: /etc}, {name: a, mountPath: /tmp}]}]
  refused: ["volumeMounts[/mnt/../etc/shardplane/pki/root-ca]: could hide", "volumeMounts[/etc]: could hide"]
- name: variables
  etcd: {containers: [{name: etcd, env: [{name: ETCD_CLIENT_CERT_AUTH, value: "false"}, {name: SSL_CERT_FILE, value: /x}, {name: HTTPS_PROXY, value: x}, {name: GOGC, value: "50"}]}]}
  refused: ["env[ETCD_CLIENT_CERT_AUTH]: cannot be set", "env[SSL_CERT_FILE]: cannot be set", "env[HTTPS_PROXY]: cannot be set"]
- {name: variables in bulk, etcd: {containers: [{name: etcd, envFrom: [{secretRef: {name: a}}]}]}, refused: ["spec.containers[etcd].envFrom: cannot be changed"]}
- {name: a variable of ours, etcd: {containers: [{name: etcd-defrag, env: [{name: POD_NAME, value: x, valueFrom: null}]}]}, refused: ["env[POD_NAME]: cannot be changed"]}
- {name: resources of a helper, etcd: {containers: [{name: etcd-defrag, resources: {limits: {cpu: 0.5, memory: 50Mi}}}]}}

- name: a sidecar that reads the keys and the data
  etcd:
    containers:
    - {name: agent, image: a, securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}},
       volumeMounts: [{name: pki, mountPath: /pki, readOnly: true}, {name: data, mountPath: /data, readOnly: true}]}
- name: a sidecar that writes the data
  etcd: {containers: [{name: agent, image: a, securityContext: *restricted, volumeMounts: [{name: data, mountPath: /data}]}]}
  refused: ["volumeMounts[/data]: mount it with readOnly: true"]
- name: ports that are taken
  etcd: {containers: [{name: agent, image: a, securityContext: *restricted, ports: [{containerPort: 2379}, {containerPort: 2382}, {containerPort: 1, name: metrics}, {containerPort: 2380, protocol: UDP}]}]}
  refused: ["etcd already has the port 2379/TCP", "etcd already has the port 2382/TCP", "etcd-defrag already has the port metrics"]
- name: a sidecar with an init container's name
  etcd: {containers: [{name: prepare-member, image: a, securityContext: *restricted}]}
  refused: ["spec.containers[prepare-member]: is there twice"]
- name: a misspelt container
  apiserver: {containers: [{name: apiserver, securityContext: *restricted}]}
  refused: ["name it: kube-apiserver, wait-for-etcd"]
- name: a sidecar with no security context
  apiserver: {containers: [{name: agent, image: a}]}
  refused: ["must set securityContext.allowPrivilegeEscalation=false", 'must set securityContext.capabilities.drop=["ALL"]']
- name: a sidecar as root
  apiserver: {containers: [{name: agent, image: a, securityContext: {<<: *restricted, runAsUser: 0}}]}
  refused: ["breaks the restricted Pod Security level with runAsUser=0"]
- {name: the node's files, apiserver: {volumes: [{name: a, hostPath: {path: /}}]}, refused: ["spec.volumes[a].hostPath: is not supported", "breaks the restricted Pod Security level"]}

- {name: an unknown field, apiserver: {sidecars: []}, refused: ['unknown field "spec.sidecars"']}
- {name: a field in another case, apiserver: {HostNetwork: true}, refused: ['unknown field "spec.HostNetwork"']}
- {name: an item with no name, apiserver: {containers: [{image: a}]}, refused: ["it cannot be merged"]}
- {name: a name that is a mapping, apiserver: {containers: [{name: {a: b}}, {name: {a: b}}]}, refused: ["it cannot be merged"]}
- {name: a quantity that takes minutes to parse, apiserver: {volumes: [{name: a, emptyDir: {sizeLimit: "1e-999999999"}}]}, refused: ["emptyDir.sizeLimit: \"1e-999999999\" is not a quantity"]}
- {name: such a quantity in a field that is refused anyway, apiserver: {overhead: {cpu: "1e-999999999"}}, refused: ["spec.overhead.cpu: \"1e-999999999\" is not a quantity"]}
- name: a place that is not there
  components: {kubeScheduler: {patches: [{json: [{op: add, path: /spec/containers/9/env, value: []}]}]}}
  refused: ["spec.components.kubeScheduler.patches[0]: json[0]: the pod template has no place /spec/containers/9/env"]
- name: a patch that needs a later one
  components: {etcd: {patches: [{strategicMerge: {spec: {containers: [{name: etcd, volumeMounts: [{name: a, mountPath: /mnt}]}]}}}]}}
  default: &volume {patches: [{strategicMerge: {spec: {volumes: [{name: a, emptyDir: {}}]}}}]}
  events: *volume
- name: the patch that is at fault
  components: {etcd: {patches: [{strategicMerge: {spec: {schedulerName: a}}}, {strategicMerge: {spec: {hostPID: false, dnsPolicy: None}}}, {strategicMerge: {spec: {schedulerName: b}}}]}}
  refused: ["spec.components.etcd.patches[1]: spec.dnsPolicy: cannot be changed"]
- name: with the rest of the spec's problems
  events: {labels: {pod-template-hash: a}}
  version: v1.20.0
  refused: ["spec.version: ", "spec.etcd.managed.shards[0].pods.labels[pod-template-hash]: is reserved"]
