# What else a plane's namespace may hold. The export must keep those named keep-…, and none named drop-… or data-….
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: keep-data-etcd-0
  annotations: {pv.kubernetes.io/bind-completed: "yes", volume.kubernetes.io/selected-node: node-1, example.com/kept: "yes"}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: pv-1}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-etcd-7} # left by a scale-down
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: drop-gone-0, labels: {shardplane.io/storage-id: gone}} # its StatefulSet is being re-created
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: keep-addon, labels: {shardplane.io/plane: demo}}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: drop-other-plane, labels: {shardplane.io/plane: other, shardplane.io/component: a}}
spec: {ports: [{port: 80}]}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: keep-lease, labels: {shardplane.io/component: addon}}
spec: {holderIdentity: somebody}
---
apiVersion: batch/v1
kind: Job
metadata: {name: keep-job, labels: {shardplane.io/plane: demo}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: a, image: a, envFrom: [{configMapRef: {name: keep-used}}, {secretRef: {name: keep-secret}}]}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: keep-store, labels: {shardplane.io/plane: demo}}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec: {containers: [{name: a, image: a}]}
  volumeClaimTemplates:
  - metadata: {name: drop-log}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: keep-used}
data: {a: "no", b: "1e3"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: drop-unused}
---
apiVersion: v1
kind: Secret
metadata: {name: keep-secret}
---
apiVersion: v1
kind: Secret
metadata: {name: drop-unused}
