# What OpenShift's default constraint demands of a pod's users, in the namespaces that have ranges.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: e2e-assigned-users}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
  - name: user
    expression: int(namespaceObject.metadata.annotations['openshift.io/sa.scc.uid-range'].split('/')[0])
  - name: group
    expression: int(namespaceObject.metadata.annotations['openshift.io/sa.scc.supplemental-groups'].split('/')[0])
  validations:
  - message: its user or its volumes' group is not one of the namespace's
    expression: |-
      object.spec.securityContext.runAsUser == variables.user && object.spec.securityContext.fsGroup == variables.group &&
      (object.spec.containers + object.spec.?initContainers.orValue([])).all(c, !c.?securityContext.?runAsUser.hasValue())
