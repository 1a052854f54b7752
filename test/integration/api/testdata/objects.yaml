# The least that an object of each kind needs beside its name. A kind that needs nothing is not listed.
pods: &pod
  spec: {containers: [{name: c, image: c}]}
podtemplates: {template: *pod}
replicationcontrollers:
  spec:
    template: &template
      <<: *pod
      metadata: {labels: {app: a}}
daemonsets: &workload
  spec: {selector: {matchLabels: {app: a}}, template: *template}
deployments: *workload
replicasets: *workload
statefulsets: *workload
controllerrevisions: {revision: 1, data: {}}
jobs: &job
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}
cronjobs: {spec: {schedule: "@daily", jobTemplate: *job}}
horizontalpodautoscalers: {spec: {maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}

events: {involvedObject: {namespace: default}}
events.events.k8s.io:
  eventTime: "2026-01-01T00:00:00.000000Z"
  regarding: {namespace: default}
  reportingController: example.com/test
  reportingInstance: test
  action: Test
  reason: Test
  type: Normal

services: {spec: {ports: [{port: 80}]}}
endpointslices: {addressType: IPv4}
ingressclasses: {spec: {controller: example.com/test}}
ingresses: {spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
ipaddresses: {metadata: {name: 192.0.2.1}, spec: {parentRef: {resource: configmaps, namespace: default, name: a}}}
servicecidrs: {spec: {cidrs: [198.51.100.0/24]}}

persistentvolumeclaims: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
persistentvolumes: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}}
csinodes: {spec: {drivers: []}}
csistoragecapacities: {storageClassName: a}
storageclasses: {provisioner: example.com/test}
volumeattachments: {spec: {attacher: example.com, nodeName: a, source: {persistentVolumeName: a}}}
volumeattributesclasses: {driverName: example.com, parameters: {a: b}}

validatingadmissionpolicies:
  spec:
    matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [a]}]}
    validations: [{expression: "true"}]
validatingadmissionpolicybindings: {spec: {policyName: routed, validationActions: [Audit]}}
clusterrolebindings: &binding
  roleRef: {kind: ClusterRole, name: a}
rolebindings: *binding
flowschemas: {spec: {priorityLevelConfiguration: {name: catch-all}}}
prioritylevelconfigurations: {spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}
runtimeclasses: {handler: a}
resourceslices: {spec: {driver: example.com, allNodes: true, pool: {name: a, resourceSliceCount: 1}}}
certificatesigningrequests:
  spec:
    signerName: example.com/test
    usages: [client auth]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBQTZSQ1l0bS93bDJkYXBoMnVJTgpXNGFSWEJ3cjRYSTBVaXRtb2ltanY2bEtvQUF3QlFZREsyVndBMEVBMUhEVUtBYzZ6V1gxOXVsMHFMbEdTY0dVCkdteXBYd29iM2cyZ1czdm82SitCZnFjd2dxRzhXWkE3WklvRDNzTWJkYnd4Rko5bXVsQktSTGJQR3lPQUJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==

# Served from 1.36 or 1.37.
mutatingadmissionpolicies:
  spec:
    reinvocationPolicy: Never
    matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]}
    mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{}"}}]
mutatingadmissionpolicybindings: {spec: {policyName: routed}}
devicetaintrules: {spec: {taint: {key: example.com/a, effect: NoSchedule}}}
storageversionmigrations: {spec: {resource: {group: example.com, resource: widgets}}}
podcertificaterequests:
  spec:
    signerName: example.com/a
    podName: a
    podUID: a
    serviceAccountName: a
    serviceAccountUID: a
    nodeName: a
    nodeUID: a
    stubPKCS10Request: MIGQMEQCAQAwETEPMA0GA1UEAwwGc2FtcGxlMCowBQYDK2VwAyEAeRIY0k+yZCsHRaaKQII5+Kqp2idRE0/WxOZJBS/eDMygADAFBgMrZXADQQBCZv1CpdmyguKnDbzK+55omVP/pdaStAK/ybQl0N4HU/emVXTdfIEU9mEyWGVKMs1paJtegheHDouL3w9asJ0P
clustertrustbundles:
  spec:
    trustBundle: |
      -----BEGIN CERTIFICATE-----
      MIIBODCB66ADAgECAhQR9zM0a4BJYxCSZPf6u5b31dJ9EjAFBgMrZXAwETEPMA0G
      A1UEAwwGc2FtcGxlMCAXDTI2MTIyNTA5NTIyMloYDzIxMjYxMjAxMDk1MjIyWjAR
      MQ8wDQYDVQQDDAZzYW1wbGUwKjAFBgMrZXADIQB5EhjST7JkKwdFpopAgjn4qqna
      J1ETT9bE5kkFL94MzKNTMFEwHQYDVR0OBBYEFAXLxL2VCn8PpxQrXYr4HR1Bp2wB
      MB8GA1UdIwQYMBaAFAXLxL2VCn8PpxQrXYr4HR1Bp2wBMA8GA1UdEwEB/wQFMAMB
      Af8wBQYDK2VwA0EARqsrIym3HMiMSmOKEzjE4CDXSYIoostS5r2H14pgex/3oSbP
      2btNDEG46FTwyDszTTkok9qt10YxjFdpEpFJAA==
      -----END CERTIFICATE-----
