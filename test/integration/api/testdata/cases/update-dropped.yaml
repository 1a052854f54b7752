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
      version: v3.6.17
      storage: {persistentVolume: {size: 4Gi}, restoreSnapshotURL: ["s3://a/b"]}
cases:
- name: version
  set: {spec: null}
  refused: 'spec.version: after creation'
- name: availability
  set: {spec: null}
  refused: 'spec.controllerAvailabilityPolicy: after creation'
- name: issuer
  set: {spec: null}
  refused: 'spec.issuerURL: after creation'
- name: service range
  set: {spec: null}
  refused: 'spec.networking.serviceNetwork: after creation'
- name: key prefix
  set: {spec: null}
  refused: 'spec.etcd.keyPrefix: after creation'
- name: etcd version
  set: {spec: null}
  refused: 'spec.etcd.managed.version: after creation'
- name: size
  set: {spec: null}
  refused: 'spec.etcd.managed.storage.persistentVolume.size: after creation'
- name: restore
  set: {spec: null}
  refused: 'spec.etcd.managed.storage.restoreSnapshotURL: after creation'
