//! The controller at Kubernetes' limit of 150,000 pods, each with a Job of its own.
//!
//! No etcd on this machine holds so many, so a synthetic API server lists copies of one real Job and its pod.

use std::{
    fs,
    net::TcpListener,
    process::{Command, Stdio},
    sync::{
        Mutex,
        mpsc::{self, Sender},
    },
    time::{Duration, Instant},
};

use lastcall_tests::{Manifest, Namespace, Object, Value, api, cluster, install, json};

use crate::{
    process::Process,
    report::{Report, Target::AtMost},
    scaled,
    server::{self, Reply, Request},
    workload,
};

const NAMESPACES: usize = 100;
/// Each copy has its own number in place of this, in its names and UIDs.
const NUMBER: &str = "@number@";
const NAMESPACE: &str = "@namespace@";

pub fn measure(report: &mut Report) {
    let (count, (writes, written)) = (scaled(150_000), mpsc::channel());
    let synthetic = Synthetic::new(count, writes);
    report.figure("size of a Job and its pod", synthetic.pair_bytes() as f64 / 1e3, "kB");
    let url = server::serve(move |request| synthetic.answer(request));
    let kubeconfig = cluster::host_folder().join("synthetic");
    let config = json!({
        "current-context": "own",
        "contexts": [{"name": "own", "context": {"cluster": "own", "namespace": "lastcall"}}],
        "clusters": [{"name": "own", "cluster": {"server": url, "certificate-authority": cluster::folder().join("pki/ca.crt")}}],
    });
    fs::write(&kubeconfig, config.to_string()).expect("write a kubeconfig");
    let metrics = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a port");
    let mut child = Command::new(cluster::repository().join("dist/lastcall"))
        .args(["controller", "--identity=bench", &format!("--metrics-port={}", metrics.port())])
        .env("KUBECONFIG", kubeconfig)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("start dist/lastcall");
    let controller = Process(child.id());

    let first_write_to = |part: &str| loop {
        let (at, path): (Instant, String) =
            written.recv_timeout(Duration::from_secs(180)).expect("the controller writes");
        if path.contains(part) {
            return at;
        }
    };
    let led = first_write_to("/leases");
    let decided = first_write_to(&format!("/pods/reports-{}-", count - 1));
    controller.wait_until_idle();
    let (peak, cpu) = (controller.peak_mib(), controller.cpu_seconds());
    let (_, page) = api::http_get(&metrics.to_string(), "/metrics").expect("read the metrics");
    child.kill().and_then(|()| child.wait()).expect("stop the controller");

    assert!(install::sum(&page, "lastcall_cached_objects", &[]) >= 2.0 * count as f64, "{page}");
    report.check(
        &format!("peak memory, {count} Jobs and as many pods"),
        peak,
        "MiB",
        AtMost(256.0),
    );
    let seconds = (decided - led).as_secs_f64();
    report.check("taking the lead to ending the last pod listed", seconds, "s", AtMost(60.0));
    report.figure("CPU until every object is decided", cpu, "s");
}

struct Synthetic {
    count: usize,
    job: String,
    pod: String,
    /// The last pod, whose main has exited.
    stuck: String,
    lease: Mutex<Option<String>>,
    writes: Sender<(Instant, String)>,
}

impl Synthetic {
    fn new(count: usize, writes: Sender<(Instant, String)>) -> Self {
        let namespace = Namespace::enabled("original");
        namespace.create(&workload::job("reports-original"));
        let pod = namespace.pod_of("reports-original");
        let job = namespace.wait_for("job", "reports-original", "to be active", |job| {
            job["status"]["active"] == 1
        });
        assert!(pod.has_shim());
        let pattern = |object: &Value| {
            (object.to_string())
                .replace("reports-original", &format!("reports-{NUMBER}"))
                .replace(&namespace.name, NAMESPACE)
                .replace(
                    job.text("/metadata/uid"),
                    &format!("00000000-0000-4000-8000-000000{NUMBER}"),
                )
                .replace(
                    pod.text("/metadata/uid"),
                    &format!("00000000-0000-4000-9000-000000{NUMBER}"),
                )
        };
        let placed = json!({"spec": {"nodeName": "ip-10-120-33-187.eu-west-1.compute.internal"}, "status": null});
        let running = |is_main_over| {
            pattern(&pod.clone().with(placed.clone()).with(workload::status(is_main_over)))
        };
        let (job, pod, stuck) = (pattern(&job), running(false), running(true));
        Self { count, job, pod, stuck, lease: Mutex::default(), writes }
    }

    fn pair_bytes(&self) -> usize {
        self.job.len() + self.pod.len()
    }

    fn answer(&self, Request { method, path, body }: Request) -> Reply {
        let missing =
            (404, json!({"kind": "Status", "code": 404, "reason": "NotFound"}).to_string());
        let mut lease = self.lease.lock().expect("no holder panics");
        if method != "GET" {
            if path.contains("/leases") {
                *lease = Some(body.clone());
            }
            let _ = self.writes.send((Instant::now(), path));
            return Some(if method == "PATCH" { missing } else { (200, body) });
        }
        if path.contains("/leases") {
            return Some(lease.clone().map_or(missing, |lease| (200, lease)));
        }
        drop(lease);
        let (collection, query) = path.split_once('?').unwrap_or((&path, ""));
        let number = |key: &str| query.split('&').find_map(|it| it.strip_prefix(key)?.parse().ok());
        match number("limit=") {
            _ if query.contains("watch=true") => None,
            Some(limit) => {
                Some((200, self.page(collection, number("continue=").unwrap_or(0), limit)))
            }
            None => Some(missing),
        }
    }

    fn page(&self, collection: &str, first: usize, limit: usize) -> String {
        let copy = |pattern: &str, n: usize| {
            let namespace = format!("team-{}", n * NAMESPACES / self.count);
            pattern.replace(NUMBER, &n.to_string()).replace(NAMESPACE, &namespace)
        };
        let (all, item): (usize, &dyn Fn(usize) -> String) = match collection {
            "/api/v1/namespaces" => (NAMESPACES, &|n| {
                let metadata = json!({"name": format!("team-{n}"), "uid": format!("team-{n}")});
                json!({"metadata": metadata}).labelled("enabled", "true").to_string()
            }),
            "/apis/batch/v1/jobs" => (self.count, &|n| copy(&self.job, n)),
            "/api/v1/pods" => (self.count, &|n| {
                copy(if n + 1 == self.count { &self.stuck } else { &self.pod }, n)
            }),
            _ => (0, &|_| String::new()),
        };
        let end = all.min(first + limit);
        let metadata =
            json!({"resourceVersion": "1", "continue": (end < all).then(|| end.to_string())});
        format!(
            r#"{{"metadata":{metadata},"items":[{}]}}"#,
            Vec::from_iter((first..end).map(item)).join(",")
        )
    }
}
