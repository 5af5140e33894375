apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: waypost
resources:
  - namespace.yaml
  - rbac.yaml
  - statefulset.yaml
  - service.yaml
  - disruption-budget.yaml
  - network-policy.yaml
configMapGenerator:
  - name: waypost
    files: [waypost.yaml]
    options:
      # Edits apply while running, so they need no rollout.
      disableNameSuffixHash: true
