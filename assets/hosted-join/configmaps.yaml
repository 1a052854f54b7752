# A machine that joins reads this before it trusts anything. The controller manager signs it for each token.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-info
  namespace: kube-public
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters:
    - name: ""
      cluster:
        server: {{ .Endpoint }}
        certificate-authority-data: {{ .Trust }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubeadm-config
data:
  ClusterConfiguration: |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    clusterName: {{ .Name }}
    kubernetesVersion: {{ .Version }}
    controlPlaneEndpoint: {{ .Address }}
    imageRepository: {{ .Registry }}
    networking:
      dnsDomain: cluster.local
      serviceSubnet: {{ .ServiceCIDRs }}
      podSubnet: {{ .PodCIDRs }}
