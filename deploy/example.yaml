# What "make run" serves. It needs no registry; uncomment the last entry to add one.
apiVersion: networking.higress.io/v1
kind: McpBridge
metadata:
  name: default
spec:
  registries:
    - name: orders
      type: static
      domain: 127.0.0.1:8081,127.0.0.2:8082
    # - name: east
    #   type: nacos2
    #   domain: 127.0.0.1
    #   port: 8848
---
apiVersion: waypost/v1
kind: Waypost
spec:
  picker:
    routes:
      - match: {host: shop.example.com}
        backends: [{service: orders.default.waypost}]
