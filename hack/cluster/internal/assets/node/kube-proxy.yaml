apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: iptables
# kube-router rewrites the whole filter table, which can make a sync fail. Until the next try, which
# is 30 s away by default, Services would lead to pods that are gone.
iptables: {syncPeriod: 2s}
bindAddress: "{{.IP}}"
healthzBindAddress: 127.0.0.1:10256
clusterCIDR: "{{.AllPods}}"
clientConnection:
  kubeconfig: {{printf "%q" .Kubeconfig}}
oomScoreAdj: 0
# Zero leaves each as it is. The table's size is shared with the host.
conntrack:
  maxPerCore: 0
  min: 0
  tcpCloseWaitTimeout: 0s
  tcpEstablishedTimeout: 0s
