# A machine that joins reads this before it trusts anything. The controller manager signs it for each token.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-info
  namespace: kube-public
data:
  kubeconfig: {{ .Documents.ClusterInfo }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubeadm-config
data:
  ClusterConfiguration: {{ .Documents.ClusterConfiguration }}
