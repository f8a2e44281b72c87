# A distributed Locust run, shaped as the Locust operator makes it up to version 2.2.3. From 2.3.0
# it makes the exporter a native sidecar, which needs no lastcall.
#
# The master's metrics exporter never exits, and neither container has a `command`. lastcall knows
# the exporter and asks it to quit, so both Jobs complete with no annotation, and every log stays.
apiVersion: v1
kind: ConfigMap
metadata:
  name: locustfile
data:
  locustfile.py: |
    from locust import HttpUser, constant, runners, task

    runners.HEARTBEAT_LIVENESS = 60  # a busy node can stall a worker for more than the usual 3 s

    class Visitor(HttpUser):
        wait_time = constant(0.5)

        @task
        def home(self):
            self.client.get("/")
---
apiVersion: v1
kind: Service
metadata:
  name: site
spec:
  selector: {app: site}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata:
  name: master
spec:
  selector: {job-name: locust-master}
  ports: [{port: 5557}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: site
spec:
  selector:
    matchLabels: {app: site}
  template:
    metadata:
      labels: {app: site}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: site
          image: busybox:1.35
          command: [sh, -c, "echo hello >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: locust-master
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: locust-master
          image: locustio/locust:2.32.10
          args:
            - --master
            - --autostart
            - --autoquit=1 # the operator waits 60 s
            - --expect-workers=1
            - --users=2
            - --run-time=10s
            - --only-summary
            - --locustfile=/test/locustfile.py
            - --host=http://$(SITE_SERVICE_HOST)
          resources: {requests: {cpu: 200m}}
          volumeMounts: [{name: test, mountPath: /test}]
        - name: locust-metrics-exporter
          image: containersol/locust_exporter:v0.5.0
          ports: [{containerPort: 9646}]
          env:
            - {name: LOCUST_EXPORTER_URI, value: "http://localhost:8089"}
            - {name: LOCUST_EXPORTER_WEB_LISTEN_ADDRESS, value: ":9646"}
      volumes: [{name: test, configMap: {name: locustfile}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: locust-worker
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      initContainers:
        - name: wait-for-site
          image: busybox:1.35
          command: [sh, -c, "until wget -qO- http://$(SITE_SERVICE_HOST); do sleep 1; done"]
      containers:
        - name: locust-worker
          image: locustio/locust:2.32.10
          args: [--worker, --locustfile=/test/locustfile.py, --master-host=$(MASTER_SERVICE_HOST)]
          resources: {requests: {cpu: 200m}}
          volumeMounts: [{name: test, mountPath: /test}]
      volumes: [{name: test, configMap: {name: locustfile}}]
