apiVersion: v1
kind: ConfigMap
metadata:
  name: kubelet-config
data:
  kubelet: {{ .Documents.KubeletConfiguration }}
