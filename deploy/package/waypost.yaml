# Waypost reads every .yaml file in this folder, and applies edits as it runs.
# "waypost check -c /etc/waypost" validates them.
apiVersion: networking.higress.io/v1
kind: McpBridge
metadata:
  name: default
spec:
  registries:
    # Try it: dig @127.0.0.1 -p 1053 SRV example.static
    - {type: static, name: example, domain: "127.0.0.1:8080"}
    # - {type: nacos2, name: main, domain: 127.0.0.1, port: 8848}
    # - {type: consul, name: main, domain: 127.0.0.1, port: 8500}
