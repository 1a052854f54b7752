update: true
spec:
  exposure: {type: LoadBalancer, className: cloud.test/a}
  networking: {clusterNetwork: [{cidr: 10.244.0.0/16}]}
cases:
- name: another type
  set: {spec.exposure: {type: Ingress, host: api.example.com, className: nginx}}
- name: another class
  set: {spec.exposure.className: cloud.test/b}
  refused: 'spec.exposure.className: change the type to ClusterIP first'
- name: another range for pods
  set: {spec.networking.clusterNetwork: [{cidr: 10.245.0.0/16}]}
  refused: 'spec.networking.clusterNetwork: nodes hold ranges from it'
