# An application that calls services through an Envoy in its own pod, on 127.0.0.1:10000.
# Label its namespace waypost.io/gateway=true, and list the services in Waypost's spec.picker.routes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: storefront}
  template:
    metadata:
      labels: {app.kubernetes.io/name: storefront}
    spec:
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: envoy-config
          image: waypost
          args:
            - envoy-config
            - --listen=127.0.0.1:10000
            - --extproc=waypost-replicas.waypost.svc.cluster.local:9002
            - --output=/etc/envoy/envoy.yaml
          securityContext: &restricted
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: envoy, mountPath: /etc/envoy}
        - name: envoy
          image: envoyproxy/envoy:distroless-v1.40.2
          # A sidecar: it starts before the application and stops after it.
          restartPolicy: Always
          args: [--config-path, /etc/envoy/envoy.yaml, --concurrency, "1", --disable-hot-restart]
          securityContext: *restricted
          volumeMounts:
            - {name: envoy, mountPath: /etc/envoy, readOnly: true}
      containers:
        - name: storefront
          image: storefront # your application
          securityContext: *restricted
      volumes:
        - name: envoy
          emptyDir: {}
