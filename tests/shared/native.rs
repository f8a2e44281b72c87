//! `strategy: native` leaves the sidecars to Kubernetes.

use lastcall_tests::{
    Manifest, Namespace, Object, concurrently, json,
    ladder::{main, proxy},
    manifest::{SERVE, container, container_without_command, job, pod, pod_spec},
};

#[test]
fn sidecars_are_made_native_and_the_pod_gets_no_image_of_lastcalls() {
    let ns = Namespace::enabled("native");
    let spec = ns.pod_spec([proxy("one"), main("true"), proxy("two")]);
    let spec = spec.with(json!({"initContainers": [container("setup", "true")]}));
    let work = job("work", spec).annotated("strategy", "native").annotated("sidecars", "one,two");
    assert_eq!(ns.apply(work), "");

    let pod = ns.completes_honestly("work").remove(0);

    let inits = pod.items("/spec/initContainers").iter();
    let inits: Vec<_> = inits.map(|it| (it.text("/name"), it.text("/restartPolicy"))).collect();
    assert_eq!(inits, [("setup", ""), ("one", "Always"), ("two", "Always")]);
    assert_eq!(ns.journal_without_starts(), ["main ran", "two flushed", "one flushed"]);
    assert_eq!(pod.method("one"), "native");
    assert!(pod.written("outcome").is_null());
}

#[test]
fn an_injected_sidecar_is_not_moved_and_the_warning_names_its_injectors_switch() {
    let cases = [
        ("ahead", "istio-proxy", "sidecar.istio.io/nativeSidecar"),
        ("next", "vault-agent", "its injector's own setting"),
    ];
    concurrently(cases, |(order, name, switch)| {
        let ns = Namespace::enabled("native-injected");
        ns.start_injector(order, &container_without_command(name, SERVE));
        let work = pod("work", pod_spec([container("main", "true")]));

        let warnings = ns.apply(work.annotated("strategy", "native"));

        assert!(warnings.contains(switch), "{warnings}");
        let pod = ns.wait_for("pod", "work", "to succeed", |pod| pod.phase() == "Succeeded");
        assert_eq!(pod.items("/spec/initContainers").len(), 0);
        assert_eq!(pod.method(name), "phase");
    });
}
