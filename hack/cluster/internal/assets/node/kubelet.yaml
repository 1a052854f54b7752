apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://{{.Socket}}
volumePluginDir: {{.RunDir}}/flex
authentication:
  x509:
    clientCAFile: {{printf "%q" .ClientCA}}

clusterDomain: "{{.Domain}}"
clusterDNS: ["{{.DNS}}"]
resolvConf: "" # Pods inherit no search path from the node.

# A changed Secret reaches its pods within this time; the default is a minute.
syncFrequency: 15s

# The machine is not kubelet's own: it takes swap, cgroups, limits and free space as they are.
failSwapOn: false
failCgroupV1: false
oomScoreAdj: 0
maxOpenFiles: 4096
imageGCHighThresholdPercent: 100 # A collected image could not be pulled again.
evictionHard:
  memory.available: 0%
