# In the namespace of the kubernetes Service, which selects it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: shardplane-relay
  namespace: default
  labels: {k8s-app: shardplane-relay}
spec:
  revisionHistoryLimit: 2
  # A share, so that a node which is down does not hold up the rest.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {k8s-app: shardplane-relay}
  template:
    metadata:
      labels: {k8s-app: shardplane-relay}
    spec:
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      automountServiceAccountToken: false
      containers:
      - name: relay
        image: {{ .Image }}
        command:
        - control-plane-operator
        - relay
        - --listen-ip=$(HOST_IP)
        args: {{ .Args }}
        env:
        - name: HOST_IP
          valueFrom: {fieldRef: {fieldPath: status.hostIP}}
        resources:
          requests: {cpu: 10m, memory: 30Mi}
        readinessProbe:
          tcpSocket: {port: 6443}
          periodSeconds: 5
        volumeMounts:
        - {name: trust, mountPath: {{ .TrustDir }}, readOnly: true}
      volumes:
      - {name: trust, configMap: {name: kube-root-ca.crt}}
