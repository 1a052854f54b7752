spec:
  etcd:
    managementType: Unmanaged
    unmanaged:
      endpoint: https://etcd.example.com:2379
      tls: {clientSecret: {name: etcd-client}}
      shards:
      - {name: events, endpoint: "https://events.example.com:2379", resources: [{apiGroup: "", resource: events}]}
cases:
- name: several URLs
  set: {spec.etcd.unmanaged.endpoint: "https://a:2379,https://10.0.0.1:2379/", spec.etcd.unmanaged.shards.0.endpoint: "https://a:2379;https://b"}
- name: IPv6
  set: {spec.etcd.unmanaged.endpoint: "https://[fd00::1]:2379,https://[fd00::2]:2379", spec.etcd.unmanaged.shards.0.endpoint: "https://[fd00::3]:2379"}
- name: IPv6 with no brackets
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://fd00::3:2379"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: plain HTTP
  set: {spec.etcd.unmanaged.endpoint: "http://a:2379"}
  refused: 'spec.etcd.unmanaged.endpoint: must be https://'
- name: plain HTTP in second place
  set: {spec.etcd.unmanaged.endpoint: "https://a:2379,http://b:2379"}
  refused: 'spec.etcd.unmanaged.endpoint: must be https://'
- name: plain HTTP for a shard
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://a:2379;http://b:2379"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: semicolons for the default shard
  set: {spec.etcd.unmanaged.endpoint: "https://a:2379;https://b:2379"}
  refused: 'spec.etcd.unmanaged.endpoint: only commas'
- name: commas for a shard
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://a:2379,https://b:2379"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: a second route
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://a:2379,/secrets#https://b:2379"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: a fragment
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://a:2379#b"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: a space
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://a:2379 --flag"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: a line break
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://a:2379\n"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: an empty URL at the end
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://a:2379;"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: no host
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: too high a port
  set: {spec.etcd.unmanaged.shards.0.endpoint: "https://a:65536"}
  refused: 'spec.etcd.unmanaged.shards[0].endpoint: only semicolons'
- name: no identity
  set: {spec.etcd.unmanaged.tls: null}
  refused: 'spec.etcd.unmanaged.tls: Required'
  offline: 'spec.etcd.unmanaged.tls: is required'
- name: no block
  set: {spec.etcd.unmanaged: null}
  refused: 'spec.etcd.unmanaged: is required when managementType is Unmanaged'
- name: the name default
  set: {spec.etcd.unmanaged.shards.0.name: default}
  refused: 'spec.etcd.unmanaged.shards[0].name: choose another name'
- name: a singular
  set: {spec.etcd.unmanaged.shards.0.resources.0.resource: event}
  refused: 'spec.etcd.unmanaged.shards[0].resources[0]: event is singular'
- name: a kind that is too new
  set: {spec.version: v1.35.4, spec.etcd.unmanaged.shards.0.resources.0: {apiGroup: resource.k8s.io, resource: devicetaintrules}}
  refused: 'spec.etcd.unmanaged.shards: does not serve'
