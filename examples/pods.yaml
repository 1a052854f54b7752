# Pod settings: labels, a priority class, resources, and patches that add a sidecar and a volume.
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata:
  name: demo
  namespace: demo
spec:
  controllerAvailabilityPolicy: SingleReplica
  components:
    etcd:
      labels: {team: storage}
      resources:
        requests: {cpu: 200m, memory: 512Mi}
    kubeAPIServer:
      annotations: {example.com/on-call: platform}
      priorityClassName: shardplane-etcd
      patches:
      - strategicMerge:
          spec:
            containers:
            - name: agent
              image: registry.k8s.io/pause:3.10
              ports: [{name: agent, containerPort: 9100}]
              volumeMounts: [{name: scratch, mountPath: /scratch}]
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
            volumes:
            - name: scratch
              emptyDir: {sizeLimit: 64Mi}
    kubeScheduler:
      patches:
      - json:
        - {op: add, path: /spec/containers/0/env, value: [{name: GOGC, value: "50"}]}
  etcd:
    managementType: Managed
    managed:
      shards:
      - name: events
        resources: [{apiGroup: "", resource: events}]
        replicas: 1
        storage: {type: EmptyDir}
        pods:
          labels: {team: observability}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
