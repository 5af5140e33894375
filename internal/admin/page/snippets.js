// Names come from registries, so each is quoted for the language that it is pasted into.
const isPlain = (text) => /^\w[\w.:-]*\w$/.test(text);
const printable = (text) => text.replace(/\p{C}/gu, "\ufffd");
const shell = (text) => (isPlain(text) ? text : `'${printable(text).replaceAll("'", "'\\''")}'`);
const yaml = (text) => (isPlain(text) ? text : JSON.stringify(text));

// reachable splits a listener's address, taking a wildcard to be the host of this page.
function reachable(listener) {
  const [, host, port] = listener.match(/^\[?(.*?)\]?:([^:]*)$/);
  return { host: ["", "0.0.0.0", "::"].includes(host) ? location.hostname.replace(/[[\]]/g, "") : host, port };
}

// snippets gives the texts to copy for a service, by title.
export function snippets(service, listeners) {
  const texts = {};
  if (listeners.dns) {
    const server = reachable(listeners.dns);
    const dig = (type) => `dig @${shell(server.host)} -p ${server.port} +short -t ${type} -q ${shell(service.dnsName)}`;
    texts.dig = `${dig("A")}\n${dig("SRV")}`;
    texts["Envoy DNS cluster"] = cluster(service, server);
  }
  if (listeners.extproc) texts["Envoy picker route"] = route(service);
  texts.CLI = ["explain", "watch"].map((command) => `waypost ${command} -- ${shell(service.name)}`.replace(/ -- (?=\w)/, " ")).join("\n");
  return texts;
}

function cluster({ dnsName, instances }, server) {
  const port = instances.find((instance) => instance.served)?.ports?.[0].number ?? 80;
  const host = server.host === "localhost" ? "127.0.0.1" : server.host;
  return `# Under static_resources.clusters. A records carry no port or weight.
- name: ${yaml(dnsName)}
  cluster_type:
    name: envoy.cluster.dns
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.clusters.dns.v3.DnsCluster
      dns_refresh_rate: 1s
      dns_lookup_family: V4_PREFERRED
      typed_dns_resolver_config:
        name: envoy.network.dns_resolver.cares
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig
          resolvers: [{socket_address: {address: ${JSON.stringify(host)}, port_value: ${server.port}}}]
          dns_resolver_options: {no_default_search_domain: true}
  load_assignment:
    cluster_name: ${yaml(dnsName)}
    endpoints:
      - lb_endpoints:
          - endpoint: {address: {socket_address: {address: ${yaml(dnsName)}, port_value: ${port}}}}`;
}

function route({ dnsName }) {
  return `# Add to Waypost's config, and run Envoy on the output of "waypost envoy-config".
apiVersion: waypost/v1
kind: Waypost
spec:
  picker:
    routes:
      - match: {host: app.example.com}
        backends: [{service: ${yaml(dnsName)}}]`;
}
