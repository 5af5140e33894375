# Only for clusters without Higress: it has the same name as Higress's own CRD and would replace it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcpbridges.networking.higress.io
spec:
  group: networking.higress.io
  scope: Namespaced
  names: {kind: McpBridge, listKind: McpBridgeList, plural: mcpbridges, singular: mcpbridge}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: Service registries for Waypost to mirror.
          properties:
            spec:
              type: object
              # Nothing is pruned: a mistyped field must reach Waypost, which reports it as an Event.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                registries:
                  type: array
                  description: One entry for each registry, as in a Waypost config file.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                proxies:
                  type: array
                  description: Egress proxies, accepted for compatibility with Higress.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
