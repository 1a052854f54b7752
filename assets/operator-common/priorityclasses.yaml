apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: shardplane-etcd
value: 100002000
description: The etcd members of hosted control planes. All else in a plane depends on them.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: shardplane-control-plane
value: 100001000
description: The servers of hosted control planes, and their operator.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: shardplane-maintenance
value: 100000000
preemptionPolicy: Never
description: The backups and moves of hosted control planes. They wait for room, and evict nobody.
