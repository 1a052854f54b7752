# A second scheduler that fills nodes before it uses others, for pods with schedulerName: bin-packing.
# It runs beside the plane, so it needs no worker, and it has only a scheduler's rights.
apiVersion: shardplane.io/v1alpha1
kind: ControlPlaneAddOn
metadata:
  name: bin-packing
spec:
  planeSelector:
    matchLabels: {scheduler: bin-packing}
  identity:
    user: bin-packing-scheduler
  components:
  - name: rbac
    target: HostedCluster
    template: |
      {{- define "binding" }}
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        name: {{ printf "bin-packing:%s" . }}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ . }}}
      subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: bin-packing-scheduler}]
      {{- end }}
      {{ template "binding" "system:kube-scheduler" }}
      ---
      {{ template "binding" "system:volume-scheduler" }}
      ---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata:
        name: bin-packing
      rules:
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [bin-packing], verbs: [get, update]}
      ---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        name: bin-packing
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bin-packing}
      subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: bin-packing-scheduler}]
  - name: scheduler
    target: PlaneNamespace
    after: [rbac]
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: addon-bin-packing
      data:
        config.yaml: |
          apiVersion: kubescheduler.config.k8s.io/v1
          kind: KubeSchedulerConfiguration
          clientConnection: {kubeconfig: /etc/identity/kubeconfig}
          leaderElection: {resourceName: bin-packing}
          profiles:
          - schedulerName: bin-packing
            pluginConfig:
            - name: NodeResourcesFit
              args: {scoringStrategy: {type: MostAllocated}}
      ---
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: addon-bin-packing
      spec:
        selector:
          matchLabels: {app: addon-bin-packing}
        template:
          metadata:
            labels: {app: addon-bin-packing}
          spec:
            automountServiceAccountToken: false
            containers:
            - name: scheduler
              image: {{ printf "%s/kube-scheduler:%s" .Plane.Registry .Plane.Version }}
              command: [kube-scheduler, --config=/etc/scheduler/config.yaml]
              resources:
                requests: {cpu: 25m, memory: 100Mi}
              readinessProbe:
                httpGet: {scheme: HTTPS, port: 10259, path: /readyz}
                periodSeconds: 3
              volumeMounts:
              - {name: config, mountPath: /etc/scheduler}
              - {name: identity, mountPath: /etc/identity}
            volumes:
            - {name: config, configMap: {name: addon-bin-packing}}
            - {name: identity, secret: {secretName: {{ .Kubeconfig }}}}
