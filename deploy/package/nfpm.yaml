# Paths are those of an unpacked release archive.
name: waypost
arch: ${GOARCH}
version: ${VERSION}
section: net
maintainer: The Waypost project
description: |
  Service discovery across registries, over DNS and for Envoy
  Waypost mirrors Nacos, ZooKeeper, Consul, Eureka and Kubernetes into one
  catalog, and serves it as a DNS server and an Envoy ext_proc endpoint picker.
umask: 0o022
contents:
  - {src: waypost, dst: /usr/bin/waypost}
  - {src: deploy/systemd/waypost.service, dst: /usr/lib/systemd/system/waypost.service}
  - {src: deploy/package/waypost.yaml, dst: /etc/waypost/waypost.yaml, type: config|noreplace}
  # systemd reads it as root, so it may hold the admin token.
  - {src: deploy/package/waypost.env, dst: /etc/default/waypost, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: completions/waypost.bash, dst: /usr/share/bash-completion/completions/waypost}
  - {src: completions/waypost.zsh, dst: /usr/share/zsh/vendor-completions/_waypost}
  - {src: completions/waypost.fish, dst: /usr/share/fish/vendor_completions.d/waypost.fish}
  - {src: docs, dst: /usr/share/doc/waypost/docs, type: tree}
  - {src: deploy, dst: /usr/share/doc/waypost/deploy, type: tree}
scripts:
  postinstall: deploy/package/postinst
  preremove: deploy/package/prerm
