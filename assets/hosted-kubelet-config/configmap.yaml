apiVersion: v1
kind: ConfigMap
metadata:
  name: kubelet-config
data:
  kubelet: |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    clusterDomain: cluster.local
    clusterDNS: [{{ .DNSAddress }}]
    cgroupDriver: systemd
    rotateCertificates: true
    healthzBindAddress: 127.0.0.1
    healthzPort: 10248
    authentication:
      anonymous: {enabled: false}
      webhook: {enabled: true}
      x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}
    authorization: {mode: Webhook}
