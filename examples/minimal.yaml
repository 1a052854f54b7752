# Three of everything, and one etcd cluster on volumes of 8Gi from the default storage class.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: minimal
spec: {}
