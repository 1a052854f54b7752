# It cannot use the kubernetes Service, which it implements. Not called kube-proxy, in which kubeadm expects its own form.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shardplane-kube-proxy
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters:
    - name: plane
      cluster: {server: {{ .Endpoint }}, certificate-authority-data: {{ .Trust }}}
    users:
    - name: kube-proxy
      user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}
    contexts:
    - name: plane
      context: {cluster: plane, user: kube-proxy}
    current-context: plane
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-proxy
  labels: {k8s-app: kube-proxy}
spec:
  revisionHistoryLimit: 2
  # A share, so that a node which is down does not hold up the rest.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {k8s-app: kube-proxy}
  template:
    metadata:
      labels: {k8s-app: kube-proxy}
    spec:
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      serviceAccountName: kube-proxy
      containers:
      - name: kube-proxy
        image: {{ .Image }}
        command:
        - kube-proxy
        - --kubeconfig=/etc/kube-proxy/kubeconfig
        - --hostname-override=$(NODE_NAME)
        args: {{ .Args }}
        env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        {{- with .Resources }}
        resources: {{ . }}
        {{- else }}
        resources:
          requests: {cpu: 50m, memory: 50Mi}
        {{- end }}
        volumeMounts:
        - {name: config, mountPath: /etc/kube-proxy, readOnly: true}
        - {name: xtables-lock, mountPath: /run/xtables.lock}
        - {name: modules, mountPath: /lib/modules, readOnly: true}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext: {privileged: true}
      volumes:
      - {name: config, configMap: {name: shardplane-kube-proxy}}
      - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
      - {name: modules, hostPath: {path: /lib/modules}}
