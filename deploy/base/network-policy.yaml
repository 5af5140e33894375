# Egress is left open, because only you know where your registries are.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: waypost
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: waypost}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
        - namespaceSelector:
            matchLabels: {waypost.io/gateway: "true"}
      ports:
        - {port: 1053, protocol: UDP}
        - {port: 1053, protocol: TCP}
    - from:
        - namespaceSelector:
            matchLabels: {waypost.io/gateway: "true"}
      ports:
        - {port: 9002, protocol: TCP}
    - from:
        - namespaceSelector:
            matchLabels: {waypost.io/monitoring: "true"}
      ports:
        - {port: 8888, protocol: TCP}
