# Each plane with the label team gets a namespace of that name, which the group of that name may edit.
apiVersion: shardplane.io/v1alpha1
kind: ControlPlaneAddOn
metadata:
  name: team
spec:
  planeSelector:
    matchExpressions: [{key: team, operator: Exists}]
  components:
  - name: access
    target: HostedCluster
    template: |
      {{- $team := .Plane.Labels.team }}
      apiVersion: v1
      kind: Namespace
      metadata:
        name: {{ $team }}
      ---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        name: team
        namespace: {{ $team }}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
      subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ $team }}}]
