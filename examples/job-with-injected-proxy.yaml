# A proxy as a service mesh injects it: it has no `command` to wrap, and it fails on SIGTERM. lastcall
# replaces its image with one that exits 0, so the Job completes once the proxy has really stopped.
apiVersion: batch/v1
kind: Job
metadata:
  name: export
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.35
          command: [sh, -c, "sleep 1; echo data exported"]
        - name: istio-proxy
          image: busybox:1.35
          args: [sh, -c, "trap 'sleep 2; exit 143' TERM; sleep 86400 & wait"]
