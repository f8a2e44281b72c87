//! The shim beside a sidecar that it cannot wrap.

use std::{
    io::Read,
    net::TcpListener,
    time::{Duration, Instant},
};

use crate::{
    pod::{Pod, hook},
    process::Process,
    server::Server,
    wait::settle,
};

#[test]
fn the_hook_returns_with_its_own_hooks_code_and_the_request_follows_the_work() {
    let (pod, server) = (Pod::new(), Server::new());
    let own = "--post-start=exec --post-start-arg=sh --post-start-arg=-c --post-start-arg=exit%207";
    let steps = format!("--delay=0.3s {} --stop={}", hook("touch hooked"), server.url());
    Process::start(&mut pod.shim(&format!("ask --name=proxy --main=app {own} {steps}")))
        .assert_exits(7);
    settle();
    assert!(server.waiting_call().is_none());

    let began = Instant::now();
    pod.exec("app", "exit 0").assert_exits(0);
    assert_eq!(server.next_call().head[0], "POST /quitquitquit HTTP/1.1");
    assert!(pod.has("hooked") && began.elapsed() >= Duration::from_millis(300));
}

#[test]
fn a_sidecar_that_does_not_listen_yet_is_asked_again() {
    let pod = Pod::new();
    // The server holds the port on 127.0.0.1 only.
    let held = Server::new();
    let address = format!("127.0.0.2:{}", held.port);
    pod.tell("own");
    let mut waiter =
        Process::start(&mut pod.shim(&format!("wait --name=proxy --stop=http://{address}/quit")));
    waiter.assert_stays();
    let mut request = [0; 10];
    TcpListener::bind(address).unwrap().accept().unwrap().0.read_exact(&mut request).unwrap();
    assert_eq!(&request, b"POST /quit");
    waiter.assert_exits(0);
}

#[test]
fn a_sidecar_that_the_kubelet_is_draining_is_left_to_it() {
    let (pod, server) = (Pod::new(), Server::new());
    let mut waiter =
        Process::start(&mut pod.shim(&format!("wait --name=proxy --stop={}", server.url())));
    pod.await_file("state/proxy");
    pod.drain("proxy", "").assert_exits(0);
    pod.tell("own");
    waiter.assert_exits(0);
    assert!(server.waiting_call().is_none());
}
