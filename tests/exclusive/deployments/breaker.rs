//! The circuit breaker.

use lastcall_tests::{
    Install, Manifest, Namespace, Object,
    failing::impatient,
    install::{leader, metric},
    json, kubectl,
    manifest::pod_spec,
    stuck::unstartable,
    until,
};

const RESET: &str = "-n lastcall delete configmap lastcall-breaker";

#[test]
fn an_outage_leads_to_five_deletions_until_a_person_resets_the_breaker() {
    let install = Install::take();
    let ns = Namespace::enabled("breaker");
    let names = Vec::from_iter((0..20).map(|number| format!("worker-{number}")));
    let left = || ns.list("deployment", "").len();
    let is_open = || metric("controller", "lastcall_breaker_open", &[]) == 1.0;
    let held_back = || {
        let events = ns.events("DeploymentFailed");
        events.iter().filter(|event| event.text("/message").contains(RESET)).count()
    };
    for (number, name) in names.iter().enumerate() {
        let action = if number < 3 { "delete" } else { "report" };
        ns.create(&impatient(name, pod_spec([unstartable("app")])).labelled("cleanup", action));
    }

    // The count is to survive one restart, and the open breaker another.
    until("three deletions", || left() == 17);
    install.scale("controller", 0);
    names[3..].iter().for_each(|name| ns.set_cleanup(name, "delete"));
    install.scale("controller", 1);
    until("the other fifteen to be held back", || held_back() == 15);
    assert_eq!((left(), is_open()), (15, true));
    assert!(ns.events("BreakerOpen")[0].text("/message").contains(RESET));

    install.kill(&leader());
    until("the next leader to find the breaker open", is_open);
    let survivors = ns.list("deployment", "");
    ns.stay_as_they_are(&Vec::from_iter(survivors.iter().map(Object::name)));
    assert_eq!(survivors.len(), 15);

    kubectl(RESET).run();
    until("the breaker to open again", || ns.events("BreakerOpen").len() == 2);
    assert_eq!(left(), 10);
}

#[test]
fn a_namespace_that_reaches_its_own_limit_is_stopped_alone() {
    let install = Install::take();
    install.upgrade(json!({"deployments": {"breaker": {"perNamespace": 2}}}));
    let [noisy, quiet] = ["noisy", "quiet"].map(Namespace::enabled);
    let failing =
        |name| impatient(name, pod_spec([unstartable("app")])).labelled("cleanup", "delete");

    for name in ["a", "b", "c", "d", "e", "f"] {
        noisy.create(&failing(name));
    }
    until("four to be held back", || noisy.events("DeploymentFailed").len() == 4);
    quiet.create(&failing("web"));

    quiet.wait_gone("deployment", "web");
    assert_eq!(noisy.list("deployment", "").len(), 4);
}
