//! A Job and its pod of a realistic size: about 8 kB as the API server holds them.

use lastcall_tests::{Manifest, Namespace, Object, Value, api, json};

/// The template of a pod with `size` mains and as many sidecars, all of which the shim can wrap.
fn template(job: &str, size: usize) -> Value {
    let container = |name: String, image: &str, variables: usize| {
        let variable = |n| match n % 4 {
            3 => {
                json!({"name": format!("SECRET_{n}"), "valueFrom": {"secretKeyRef": {"name": "reports", "key": format!("key-{n}")}}})
            }
            _ => {
                json!({"name": format!("SETTING_{n}"), "value": format!("https://service-{n}.reports.svc:8443/api")})
            }
        };
        json!({
            "name": name, "image": format!("registry.example.com/{image}"),
            "command": ["/usr/local/bin/start"], "args": ["--config=/etc/app/app.yaml", "--log=json"],
            "env": Value::from_iter((0..variables).map(variable)),
            "ports": [{"name": name, "containerPort": 9090, "protocol": "TCP"}],
            "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
            "volumeMounts": [{"name": name, "mountPath": "/etc/app", "readOnly": true}],
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            "imagePullPolicy": "IfNotPresent",
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        })
    };
    // A usual pod's metadata and settings do not repeat, so a larger pod's containers make up for it.
    let variables = if size == 1 { 12 } else { 12 + 16 * (size - 1) / size };
    let pair = |n| {
        [
            container(format!("work-{n}"), "analytics/reports:2.14.1", variables),
            container(format!("proxy-{n}"), "oauth2-proxy/oauth2-proxy:v7.8.1", 8),
        ]
    };
    let containers: Vec<_> = (0..size).flat_map(pair).collect();
    let volume = |owner: &Value| json!({"name": owner["name"], "configMap": {"name": "reports", "defaultMode": 420}});
    let toleration = |key| json!({"key": format!("node.kubernetes.io/{key}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    json!({
        "metadata": {
            "labels": {
                "app.kubernetes.io/name": "reports", "app.kubernetes.io/version": "2.14.1", "team": "analytics",
                "job-name": job, "batch.kubernetes.io/job-name": job,
            },
            "annotations": {
                "prometheus.io/scrape": "true", "prometheus.io/port": "9090",
                "checksum/config": "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
            },
        },
        "spec": {
            "volumes": Value::from_iter(containers.iter().map(volume)),
            "containers": containers,
            "restartPolicy": "Never", "terminationGracePeriodSeconds": 30, "dnsPolicy": "ClusterFirst",
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "tolerations": [toleration("not-ready"), toleration("unreachable")],
            "schedulerName": "default-scheduler", "enableServiceLinks": true,
        },
    })
}

pub fn job(name: &str) -> Value {
    let spec = json!({"template": template(name, 1)});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

/// A pod as the Job controller makes it for `job`.
pub fn pod(job: &Value, size: usize) -> Value {
    let uid = job.text("/metadata/uid");
    let owner = json!({
        "apiVersion": "batch/v1", "kind": "Job", "name": job.name(), "uid": uid,
        "controller": true, "blockOwnerDeletion": true,
    });
    template(job.name(), size).with(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {
        "generateName": format!("{}-", job.name()), "ownerReferences": [owner],
        "labels": {"controller-uid": uid, "batch.kubernetes.io/controller-uid": uid},
    }}))
}

/// The review of such a pod, with its keys in the order in which the API server writes them.
pub fn review(size: usize) -> String {
    const UID: &str = "0f6c1b52-8f0e-4c57-9a43-5d2e7b1c9a10";
    let mut pod = pod(&json!({"metadata": {"name": "reports-29012345", "uid": UID}}), size);
    pod["metadata"]["managedFields"] = json!([{
        "manager": "kube-controller-manager", "operation": "Update", "apiVersion": "v1",
        "time": "2026-01-01T00:00:00Z", "fieldsType": "FieldsV1", "fieldsV1": managed_fields(&pod),
    }]);
    let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
    let resource = json!({"group": "", "version": "v1", "resource": "pods"});
    let user = json!({
        "username": "system:serviceaccount:kube-system:job-controller", "uid": UID,
        "groups": ["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"],
    });
    format!(
        r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{{"uid":"{UID}","kind":{kind},"resource":{resource},"requestKind":{kind},"requestResource":{resource},"namespace":"analytics","operation":"CREATE","userInfo":{user},"object":{pod},"oldObject":null,"dryRun":false,"options":{{"kind":"CreateOptions","apiVersion":"meta.k8s.io/v1"}}}}}}"#
    )
}

/// The API server's record of who set which field. It is a good third of a usual pod.
fn managed_fields(value: &Value) -> Value {
    let entries: Vec<(String, &Value)> = match value {
        Value::Object(fields) => {
            (fields.iter()).map(|(key, value)| (format!("f:{key}"), value)).collect()
        }
        Value::Array(items) => (items.iter().filter(|item| item["name"].is_string()))
            .map(|item| (format!("k:{}", json!({"name": item["name"]})), item))
            .collect(),
        _ => Vec::new(),
    };
    let itself = (!entries.is_empty()).then(|| (".".to_owned(), json!({})));
    let inner = entries.into_iter().map(|(key, value)| (key, managed_fields(value)));
    itself.into_iter().chain(inner).collect()
}

/// Creates a Job and plays the Job controller and the kubelet for it. Returns its running pod's name.
pub fn run(namespace: &Namespace, job: &Value) -> String {
    let pod = namespace.create(&pod(&namespace.create(job), 1));
    report_status(namespace, pod.name(), &status(false));
    pod.name().to_owned()
}

pub fn report_status(namespace: &Namespace, pod: &str, status: &Value) {
    let path = format!("{}/status", namespace.path("pod", pod));
    api::write("PATCH", &path, status);
}

/// The status that a kubelet reports while the sidecar runs, and the main runs or has just exited.
pub fn status(is_main_over: bool) -> Value {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let running = json!({"running": {"startedAt": now}});
    let over = json!({"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}});
    let container = |name, is_over: bool| {
        let digest = format!("{:032x}", fastrand::u128(..)).repeat(2);
        json!({
            "name": name, "state": if is_over { &over } else { &running },
            "ready": !is_over, "started": !is_over, "restartCount": 0,
            "image": "registry.example.com/analytics/reports:2.14.1",
            "imageID": format!("registry.example.com/analytics/reports@sha256:{digest}"),
            "containerID": format!("containerd://{digest}"),
        })
    };
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
    json!({"status": {
        "phase": "Running", "startTime": now, "conditions": conditions,
        "containerStatuses": [container("work-0", is_main_over), container("proxy-0", false)],
    }})
}
