apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  {{- template "pod" . }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Name }}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: {{ .Spec.StorageClassName }}
  resources:
    requests: {storage: {{ .Spec.Size }}}
---
# A StatefulSet gets this Service by itself. With it here too, the webhook's URL never changes.
apiVersion: v1
kind: Service
metadata:
  name: {{ printf "%s-rw" .Name }}
spec:
  selector: {app: {{ .Name }}}
  ports:
  - {name: https, port: 443, targetPort: https, appProtocol: https}
