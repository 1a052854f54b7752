# Nothing here is a default, and the operator has not seen the plane yet.
update: true
spec:
  version: v1.35.4
  controllerAvailabilityPolicy: SingleReplica
  issuerURL: https://issuer.example.com
  networking: {serviceNetwork: [{cidr: 172.31.0.0/16}]}
  etcd:
    keyPrefix: kubernetes.io
    managed:
      version: v3.7.4
      storage: {persistentVolume: {size: 16Gi}, restoreSnapshotURL: ["s3://bucket/b"]}
cases:
- name: a lower version
  set: {spec.version: v1.35.3}
  refused: 'spec.version: keep v1.35.4 or raise it'
- name: issuer
  set: {spec: null}
  refused: 'spec.issuerURL: after creation'
- name: service range
  set: {spec: null}
  refused: 'spec.networking.serviceNetwork: after creation'
- name: key prefix
  set: {spec: null}
  refused: 'spec.etcd.keyPrefix: after creation'
- name: size
  set: {spec: null}
  refused: 'spec.etcd.managed.storage.persistentVolume.size: volumes do not shrink'
- name: restore
  set: {spec: null}
  refused: 'spec.etcd.managed.storage.restoreSnapshotURL: after creation'
- name: a lower etcd version
  set: {spec.etcd.managed.version: v3.6.17}
  refused: 'spec.etcd.managed.version: keep v3.7.4 or raise it'
