//! Under both strategies a Job gets its mains' result, from one pod, and nothing runs on.

use std::time::{Duration, Instant};

use lastcall_tests::{
    AWAIT_GO, Manifest, Namespace, Object, Value, concurrently, eventually, holds_for, json,
    manifest::{container, cron_job, job, pod},
    until,
};

/// The kubelet reverts a phase that it does not accept within 8 s, and a retry comes after 10 s.
const SETTLING: Duration = Duration::from_secs(15);

const SIDECAR: &str = "trap 'echo sidecar stopped >>/host/journal; exit 143' TERM
                       touch /host/$HOSTNAME; sleep 3600 & wait";

struct Scene {
    ns: Namespace,
    strategy: &'static str,
}

fn under_both_strategies(name: &str, play: impl Fn(&Scene) + Sync) {
    concurrently(["shim", "controller"], |strategy| {
        play(&Scene { ns: Namespace::enabled(&format!("{name}-{strategy}")), strategy });
    });
}

/// A main that waits for the sidecar, notes that it ran, and ends with `script`.
fn main_container(name: &str, script: &str) -> Value {
    let start = "until [ -e /host/$HOSTNAME ]; do sleep 0.3; done";
    container(name, &format!("{start}; echo {name} ran | tee -a /host/journal; {script}"))
}

fn sidecar() -> Value {
    container("proxy", SIDECAR)
}

fn no_retries() -> Value {
    json!({"spec": {"backoffLimit": 0}})
}

impl Scene {
    fn main_and_sidecar(&self, script: &str) -> Value {
        self.ns.pod_spec([main_container("main", script), sidecar()])
    }

    #[track_caller]
    fn apply(&self, manifest: Value) {
        let manifest = manifest.annotated("sidecars", "proxy").annotated("strategy", self.strategy);
        assert_eq!(self.ns.apply(manifest), "");
    }

    /// Checks what holds after every ending, and returns the first pod.
    #[track_caller]
    fn ended(&self, pod_count: usize, phase: &str) -> Value {
        let ns = &self.ns;
        let began = Instant::now();
        ns.wait_until_nothing_runs();
        println!("{}: nothing ran after {:.1?}", ns.name, began.elapsed());
        holds_for(SETTLING, &format!("there are {pod_count} pods, all {phase}"), || {
            let pods = ns.list("pod", "");
            pods.len() == pod_count && pods.iter().all(|pod| pod.phase() == phase)
        });
        assert_eq!(ns.running_containers(), [""; 0]);
        let mut pods = ns.list("pod", "");
        for pod in &pods {
            ns.wait_for_log(pod.name(), "main", "main ran");
            let by_shim = self.strategy == "shim";
            assert_eq!(pod.has_shim(), by_shim);
            assert_eq!(pod.written("outcome").is_null(), by_shim, "who ended {}", pod.name());
            if by_shim {
                assert_eq!(pod.exit_code("proxy"), Some(0));
            }
        }
        pods.remove(0)
    }
}

#[test]
fn a_main_that_succeeds_completes_the_job() {
    under_both_strategies("success", |scene| {
        scene.apply(job("work", scene.main_and_sidecar("exit 0")));
        scene.ns.wait_for_job("work", "Complete");
        scene.ended(1, "Succeeded");
        assert_eq!(scene.ns.journal(), ["main ran", "sidecar stopped"]);
    });
}

#[test]
fn a_main_that_fails_fails_the_job_with_its_own_exit_code() {
    under_both_strategies("failure", |scene| {
        scene.apply(job("work", scene.main_and_sidecar("exit 3")).with(no_retries()));
        scene.ns.wait_for_job("work", "Failed");
        assert_eq!(scene.ended(1, "Failed").exit_code("main"), Some(3));
    });
}

#[test]
fn a_main_that_runs_out_of_memory_fails_the_job() {
    under_both_strategies("oom", |scene| {
        let hungry = main_container("main", "exec tail /dev/zero")
            .with(json!({"resources": {"limits": {"memory": "32Mi"}}}));
        scene.apply(job("work", scene.ns.pod_spec([hungry, sidecar()])).with(no_retries()));
        scene.ns.wait_for_job("work", "Failed");
        assert_eq!(scene.ended(1, "Failed").exit_code("main"), Some(137));
    });
}

#[test]
fn the_sidecar_outlives_the_last_of_several_mains() {
    under_both_strategies("mains", |scene| {
        let ns = &scene.ns;
        let slow = container("slow", &format!("{AWAIT_GO}; echo slow ran >>/host/journal"));
        scene.apply(job("work", ns.pod_spec([main_container("main", "exit 0"), slow, sidecar()])));
        ns.wait_for_main("work");
        holds_for(Duration::from_secs(3), "the sidecar runs", || ns.journal() == ["main ran"]);
        ns.touch("go");
        ns.wait_for_job("work", "Complete");
        scene.ended(1, "Succeeded");
        assert_eq!(ns.journal(), ["main ran", "slow ran", "sidecar stopped"]);
    });
}

#[test]
fn one_failure_among_several_mains_fails_the_job() {
    under_both_strategies("one-fails", |scene| {
        let containers =
            [main_container("main", "sleep 2"), main_container("broken", "exit 4"), sidecar()];
        scene.apply(job("work", scene.ns.pod_spec(containers)).with(no_retries()));
        scene.ns.wait_for_job("work", "Failed");
        let pod = scene.ended(1, "Failed");
        assert_eq!((pod.exit_code("main"), pod.exit_code("broken")), (Some(0), Some(4)));
    });
}

#[test]
fn a_main_that_exits_before_its_sidecar_starts_completes_the_job() {
    under_both_strategies("late-sidecar", |scene| {
        let ns = &scene.ns;
        // The kubelet starts the next container only after this one's hook, which outlasts the main.
        let hook = "until [ -s /host/journal ]; do sleep 0.3; done; sleep 2
                    echo gate open >>/host/journal";
        let script = "trap '' TERM; until grep -q open /host/journal; do sleep 0.3; done; sleep 2";
        let gate = container("vault-agent", script)
            .with(json!({"lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", hook]}}}}));
        let main = container("main", "echo main ran | tee -a /host/journal");
        scene.apply(job("work", ns.pod_spec([main, gate, sidecar()])));
        ns.wait_for_job("work", "Complete");
        let pod = scene.ended(1, "Succeeded");
        assert_eq!(ns.journal()[..2], ["main ran", "gate open"]);
        let at = |name, field| pod.container_status(name).time(field);
        assert!(
            at("main", "/state/terminated/finishedAt") < at("proxy", "/state/terminated/startedAt")
        );
    });
}

#[test]
fn a_sidecar_that_is_listed_first_waits_for_its_main_to_start() {
    under_both_strategies("sidecar-first", |scene| {
        // The kubelet starts the next container only after this hook.
        let slow_start = json!({"lifecycle": {"postStart": {"exec": {"command": ["sleep", "3"]}}}});
        let containers = [sidecar().with(slow_start), main_container("main", "exit 0")];
        scene.apply(job("work", scene.ns.pod_spec(containers)));
        scene.ns.wait_for_job("work", "Complete");
        scene.ended(1, "Succeeded");
        assert_eq!(scene.ns.journal(), ["main ran", "sidecar stopped"]);
    });
}

#[test]
fn the_sidecar_outlives_a_failed_attempt_under_on_failure() {
    under_both_strategies("on-failure", |scene| {
        let spec = scene.main_and_sidecar("[ -e /host/tried ] || { touch /host/tried; exit 1; }");
        scene.apply(job("work", spec.with(json!({"restartPolicy": "OnFailure"}))));
        scene.ns.wait_for_job("work", "Complete");
        scene.ended(1, "Succeeded");
        assert_eq!(scene.ns.journal(), ["main ran", "main ran", "sidecar stopped"]);
    });
}

#[test]
fn a_pod_failure_policy_sees_the_mains_exit_code() {
    under_both_strategies("failure-policy", |scene| {
        let codes = json!({"containerName": "main", "operator": "In", "values": [42]});
        let policy = json!({"spec": {"podFailurePolicy": {"rules": [{"action": "FailJob", "onExitCodes": codes}]}}});
        scene.apply(job("work", scene.main_and_sidecar("exit 42")).with(policy));
        assert_eq!(scene.ns.wait_for_job("work", "Failed")["reason"], "PodFailurePolicy");
        scene.ended(1, "Failed");
    });
}

#[test]
fn every_index_of_an_indexed_job_runs_once() {
    under_both_strategies("indexed", |scene| {
        let indexed =
            json!({"spec": {"completionMode": "Indexed", "completions": 3, "parallelism": 2}});
        let spec = scene.main_and_sidecar("echo index $JOB_COMPLETION_INDEX >>/host/journal");
        scene.apply(job("work", spec).with(indexed));
        scene.ns.wait_for_job("work", "Complete");
        scene.ended(3, "Succeeded");
        let mut indexes = scene.ns.journal();
        indexes.retain(|line| line.starts_with("index"));
        indexes.sort();
        assert_eq!(indexes, ["index 0", "index 1", "index 2"]);
    });
}

#[test]
fn a_cron_jobs_own_annotations_reach_its_pods() {
    under_both_strategies("cron", |scene| {
        let ns = &scene.ns;
        let one_at_a_time = json!({"spec": {"concurrencyPolicy": "Forbid"}});
        scene.apply(cron_job("nightly", scene.main_and_sidecar("exit 0")).with(one_at_a_time));
        let job = eventually("the first run", || ns.list("job", "").pop());
        ns.patch("cronjob", "nightly", &json!({"spec": {"suspend": true}}));
        ns.wait_for_job(job.name(), "Complete");
        scene.ended(1, "Succeeded");
    });
}

#[test]
fn a_bare_pod_succeeds() {
    under_both_strategies("bare-pod", |scene| {
        scene.apply(pod("work", scene.main_and_sidecar("exit 0")));
        scene.ns.wait_for_journal("main ran");
        scene.ended(1, "Succeeded");
    });
}

#[test]
fn a_job_that_is_removed_as_it_ends_leaves_nothing_running() {
    under_both_strategies("ttl-zero", |scene| {
        let ns = &scene.ns;
        let removed_at_once = json!({"spec": {"ttlSecondsAfterFinished": 0}});
        scene.apply(job("work", scene.main_and_sidecar("exit 0")).with(removed_at_once));
        ns.wait_for_event("work", "Completed");
        ns.wait_gone("job", "work");
        until("the pod to be gone", || ns.list("pod", "").is_empty());
        until("every container to stop", || ns.running_containers().is_empty());
        assert_eq!(ns.journal(), ["main ran", "sidecar stopped"]);
    });
}

#[test]
fn a_job_that_also_drains_completes() {
    under_both_strategies("job-drain", |scene| {
        scene.apply(job("work", scene.main_and_sidecar("exit 0")).annotated("drain", "true"));
        scene.ns.wait_for_job("work", "Complete");
        scene.ns.wait_until_nothing_runs();
        assert_eq!(scene.ns.journal(), ["main ran", "sidecar stopped"]);
    });
}

#[test]
fn an_exit_0_that_a_liveness_probe_forces_is_not_the_end_of_the_work() {
    under_both_strategies("probe-kill", |scene| {
        let script = "[ ! -e /host/tried ] || { sleep 3; echo main done >>/host/journal; exit; }
                      trap 'rm /host/sick; exit 0' TERM; touch /host/tried /host/sick
                      sleep 3600 & wait";
        // Older kubelets count a probe that meets an exiting container as failed, so one is not enough.
        let probe = json!({"livenessProbe": {
            "exec": {"command": ["test", "!", "-e", "/host/sick"]},
            "periodSeconds": 2, "timeoutSeconds": 30, "failureThreshold": 3,
        }});
        let containers = [main_container("main", script).with(probe), sidecar()];
        let spec = scene.ns.pod_spec(containers);
        scene.apply(job("work", spec.with(json!({"restartPolicy": "OnFailure"}))));
        scene.ns.wait_for_job("work", "Complete");
        scene.ns.wait_until_nothing_runs();
        assert_eq!(scene.ns.journal(), ["main ran", "main ran", "main done", "sidecar stopped"]);
    });
}
