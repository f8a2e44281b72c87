//! Installation and the command line.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::{
    pod::{Pod, shim},
    process::Process,
};

#[test]
fn installing_again_keeps_running_containers_and_their_state() {
    let pod = Pod::new();
    let mut app = pod.idle("app", "");
    Process::start(pod.command(shim()).args(["install", "."])).assert_exits(0);

    let mode = |file| fs::metadata(pod.path(file)).unwrap().permissions().mode() & 0o1777;
    assert_eq!([mode("lastcall-shim"), mode("state"), mode("state/app")], [0o555, 0o777, 0o666]);
    assert!(fs::read(pod.path("lastcall-shim")).unwrap() == fs::read(shim()).unwrap());
    app.assert_stays();
}

#[test]
fn help_version_and_mistakes_are_answered() {
    let pod = Pod::new();
    for (args, code, answer) in [
        ("--help", 0, "Usage:"),
        ("--version", 0, env!("CARGO_PKG_VERSION")),
        ("", 2, "lastcall: no command given"),
        ("install", 2, "install takes one directory"),
        ("install lastcall-shim", 1, "cannot install into lastcall-shim"),
        ("run --name=app --", 2, "run needs a command"),
        ("drain --name=app now", 2, "unexpected argument \"now\""),
    ] {
        let mut shim = Process::start(&mut pod.shim(args));
        shim.assert_exits(code);
        shim.assert_logged(answer);
    }
}
