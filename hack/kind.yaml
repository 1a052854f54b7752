# The cluster of `make e2e-kind`. Three workers let a shard spread.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: shardplane
nodes: [{role: control-plane}, {role: worker}, {role: worker}, {role: worker}]
