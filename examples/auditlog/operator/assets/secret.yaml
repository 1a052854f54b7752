apiVersion: v1
kind: Secret
metadata:
  name: {{ .Name }}
data:
  ca.crt: {{ .Credentials.Authority.Cert }}
  ca.key: {{ .Credentials.Authority.Key }}
  tls.crt: {{ .Credentials.Serving.Cert }}
  tls.key: {{ .Credentials.Serving.Key }}
  read-token: {{ .Credentials.ReadToken }}
  write-token: {{ .Credentials.WriteToken }}
  webhook.kubeconfig: {{ .Credentials.Webhook }}
