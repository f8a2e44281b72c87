# The sidecars that lastcall knows. The chart's `catalogue` value takes entries of the same form.
#
# A wrong claim that a sidecar exits 0 fails finished work, so each names the source that shows it.
- name: istio
  containers: [istio-proxy]
  nativeSwitch: 'the annotation sidecar.istio.io/nativeSidecar: "true"'
# Linkerd's quit endpoint is off by default.
- name: linkerd
  containers: [linkerd-proxy]
  nativeSwitch: Linkerd's Helm value proxy.nativeSidecar
- name: kuma
  containers: [kuma-sidecar]
  nativeSwitch: Kuma's Helm value experimental.sidecarContainers
- name: consul
  containers: [consul-dataplane]
  nativeSwitch: the annotation consul.hashicorp.com/enable-consul-dataplane-as-sidecar
- {name: vault-agent, containers: [vault-agent]}
- name: dapr
  containers: [daprd]
  nativeSwitch: Dapr's Helm value dapr_sidecar_injector.nativeSidecar
- name: cloud-sql-proxy
  images: [cloud-sql-proxy, cloudsql-docker/gce-proxy]
  stop: POST http://127.0.0.1:9091/quitquitquit
  stopNeedsArgument: --quitquitquit
  portArgument: --admin-port
- name: alloydb-auth-proxy
  images: [alloydb-auth-proxy]
  stop: POST http://127.0.0.1:9091/quitquitquit
  stopNeedsArgument: --quitquitquit
  portArgument: --admin-port
# ContainerSolutions/locust_exporter, main.go: the handler of /quitquitquit only calls os.Exit(0).
- name: locust-exporter
  containers: [locust-metrics-exporter]
  images: [locust_exporter]
  stop: POST http://127.0.0.1:9646/quitquitquit
  answersGet: true
  exitsZeroOnRequest: true
# fluent/fluent-bit, src/fluent-bit.c: after SIGTERM it flushes for its grace time, and exits 0
# whether or not its outputs took the records.
- {name: fluent-bit, images: [fluent-bit], stopDelay: 5s, exitsZeroOnSignal: true}
# This image starts Fluent Bit from a script that does not pass the signal on.
- {name: fluent-bit, images: [aws-for-fluent-bit], stopDelay: 5s}
- name: opentelemetry-collector
  images: [opentelemetry-collector, opentelemetry-collector-contrib, opentelemetry-collector-k8s]
  stopDelay: 5s
- {name: oauth2-proxy, images: [oauth2-proxy]}
