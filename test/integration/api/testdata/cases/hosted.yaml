spec: {}
cases:
- name: a node port
  set: {spec.exposure: {type: NodePort, host: 192.0.2.1, port: 30443}}
- name: a node port without a host
  set: {spec.exposure: {type: NodePort}}
  refused: 'spec.exposure.host: is required for this type'
- name: a TLSRoute without a Gateway
  set: {spec.exposure: {type: TLSRoute, host: api.example.com}}
  refused: 'spec.exposure.gateway: is required when type is TLSRoute'
- name: a class for a Route
  set: {spec.exposure: {type: Route, className: a}}
  refused: 'spec.exposure.className: LoadBalancer or Ingress'
- name: source ranges without a load balancer
  set: {spec.exposure: {sourceRanges: [192.0.2.0/24]}}
  refused: 'spec.exposure.sourceRanges: only when type is LoadBalancer'
- name: a plugin
  set: {spec.encryption: {type: KMS, kms: {name: vault, endpoint: "unix:///mnt/kms/socket"}}}
- name: KMS without a plugin
  set: {spec.encryption: {type: KMS}}
  refused: 'spec.encryption.kms: is required when type is KMS'
- name: a plugin on the network
  set: {spec.encryption: {type: KMS, kms: {name: vault, endpoint: "tcp://vault:1"}}}
  refused: 'spec.encryption.kms.endpoint: the URL of a socket'
- name: a plugin whose name would end a value's prefix
  set: {spec.encryption: {type: KMS, kms: {name: "a:b", endpoint: "unix:///s"}}}
  refused: 'spec.encryption.kms.name: letters, digits'
