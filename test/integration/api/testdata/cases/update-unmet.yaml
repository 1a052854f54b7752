# The spec wishes for more than the plane has reached, and may take that back.
update: true
status: {version: v1.34.3, etcdVersion: v3.6.20, volumeSize: 8Gi}
spec:
  etcd: {managed: {version: v3.7.99, storage: {persistentVolume: {size: 8Ti}}}}
cases:
- name: a version that exists
  set: {spec.etcd.managed.version: v3.7.4}
- name: the version that runs
  set: {spec.etcd.managed.version: v3.6.20}
- name: a patch with more digits
  set: {spec.etcd.managed.version: v3.6.100}
- name: no version
  set: {spec.etcd.managed.version: null}
- name: a lower patch
  set: {spec.etcd.managed.version: v3.6.17}
  refused: 'spec.etcd.managed.version: keep v3.6.20 or raise it'
- name: the size that the volumes have
  set: {spec.etcd.managed.storage.persistentVolume.size: 8Gi}
- name: less than that
  set: {spec.etcd.managed.storage.persistentVolume.size: 7Gi}
  refused: 'spec.etcd.managed.storage.persistentVolume.size: go back to status.volumeSize'
