apiVersion: v1
kind: Service
metadata:
  name: waypost
  labels: {app.kubernetes.io/name: waypost}
spec:
  selector: {app.kubernetes.io/name: waypost}
  ports:
    - {name: dns, port: 53, targetPort: dns, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp}
    - {name: extproc, port: 9002, targetPort: extproc, appProtocol: kubernetes.io/h2c}
    - {name: admin, port: 8888, targetPort: admin}
---
# One address for each ready replica, so that a gateway can balance its gRPC streams over them.
apiVersion: v1
kind: Service
metadata:
  name: waypost-replicas
  labels: {app.kubernetes.io/name: waypost}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: waypost}
  ports:
    - {name: extproc, port: 9002, targetPort: extproc, appProtocol: kubernetes.io/h2c}
