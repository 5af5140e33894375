apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: waypost-bridges
  namespace: higress-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: waypost-bridges}
subjects:
  - {kind: ServiceAccount, name: waypost, namespace: waypost}
