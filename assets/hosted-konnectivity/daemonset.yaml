# Not kube-root-ca.crt: the agent reads its authorities only at start, and a change here restarts it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: konnectivity-agent
binaryData:
  ca.crt: {{ .Trust }}
---
# On the node's own network, so that the logs of a broken network plugin can be read.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: konnectivity-agent
  labels: {k8s-app: konnectivity-agent}
spec:
  revisionHistoryLimit: 2
  # A share, so that a node which is down does not hold up the rest.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {k8s-app: konnectivity-agent}
  template:
    metadata:
      labels: {k8s-app: konnectivity-agent}
    spec:
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      serviceAccountName: konnectivity-agent
      automountServiceAccountToken: false
      containers:
      - name: konnectivity-agent
        image: {{ .Image }}
        args:
        - --ca-cert=/etc/konnectivity/ca.crt
        - --service-account-token-path=/etc/konnectivity/token
        - --agent-identifiers=host=$(HOST_IP)
        - --health-server-host=localhost
        - --keepalive-time=30s
        {{- range .Args }}
        - {{ . }}
        {{- end }}
        env:
        - name: HOST_IP
          valueFrom: {fieldRef: {fieldPath: status.hostIP}}
        {{- with .Resources }}
        resources: {{ . }}
        {{- else }}
        resources:
          requests: {cpu: 10m, memory: 30Mi}
        {{- end }}
        volumeMounts:
        - {name: credentials, mountPath: /etc/konnectivity, readOnly: true}
      volumes:
      - name: credentials
        projected:
          sources:
          - configMap: {name: konnectivity-agent}
          - serviceAccountToken: {path: token, audience: {{ .KonnectivityUser }}}
