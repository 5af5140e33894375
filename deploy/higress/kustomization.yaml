# Beside Higress, which owns the CRD: the base, and the McpBridges in higress-system.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - role-binding.yaml
patches:
  - target: {kind: StatefulSet, name: waypost}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --bridge-namespace=higress-system
