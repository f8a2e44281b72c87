//! The shim as a container's init.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, path::Path, process::Stdio};

use crate::{
    pod::Pod,
    process::{Process, kill},
    wait::{eventually, settle},
};

#[test]
fn a_main_keeps_its_exit_code_and_its_log() {
    let pod = Pod::new();
    for (script, code) in
        [("exit 0", 0), ("exit 255", 255), ("kill -KILL $$", 137), ("kill -TERM $$", 143)]
    {
        let mut app = pod.run("app", "", script);
        app.assert_exits(code);
        assert_eq!(app.log(), "");
    }
}

#[test]
fn a_command_that_cannot_run_exits_as_in_a_shell() {
    let pod = Pod::new();
    pod.touch("plain-file");
    for (program, code) in [("no-such-program", 127), ("./plain-file", 126)] {
        let mut app = Process::start(pod.shim("run --name=app --").arg(program));
        app.assert_exits(code);
        app.assert_logged(&format!("lastcall: cannot run {program:?}"));
    }
}

#[test]
fn arguments_pass_through_as_bytes() {
    let pod = Pod::new();
    let args = [&b"\xff\xfe"[..], b"", b"--", b"--help", b"%24"].map(OsStr::from_bytes);
    let output = pod.shim("run --name=app -- printf [%s]").args(args).output().unwrap();
    assert_eq!(output.stdout, b"[\xff\xfe][][--][--help][%24]");
}

#[test]
fn the_command_inherits_what_it_would_without_the_shim() {
    let pod = Pod::new();
    for probe in ["grep -E ^Sig(Blk|Ign) /proc/self/status", "ls /proc/self/fd"] {
        let through = |wrapper: &str| {
            let mut command = pod.command("env");
            command.args(wrapper.split_whitespace()).args(probe.split(' ')).output().unwrap()
        };
        assert_eq!(
            through("./lastcall-shim run --name=proxy --role=sidecar --main=app --"),
            through("")
        );
    }
}

#[test]
fn signals_reach_the_command_but_not_its_children() {
    let pod = Pod::new();
    let signals = ["HUP", "INT", "QUIT", "USR1", "PIPE", "TERM", "WINCH", "37"];
    let traps = signals.map(|signal| format!("trap 'touch got-{signal}' {signal}")).join("\n");
    let mut app = pod.run_after(&traps, "app", "", "(await end; exit 7) & await end; wait $!");
    for signal in signals {
        app.signal(signal);
        pod.await_file(&format!("got-{signal}"));
    }
    pod.touch("end");
    app.assert_exits(7);
}

#[test]
fn a_peer_gets_its_own_stop_signal_in_place_of_sigterm() {
    let pod = Pod::new();
    let mut web =
        pod.run_after("trap 'exit 3' QUIT", "web", "--role=peer --stop=SIGQUIT", "await never");
    web.signal("TERM");
    web.assert_exits(3);
}

#[test]
fn orphans_are_adopted_and_reaped() {
    let pod = Pod::new();
    let mut app = pod.run_after("( (await end) & echo $! >orphan )", "app", "", "await never");
    let orphan = Path::new("/proc").join(pod.read("orphan"));
    let status = fs::read_to_string(orphan.join("status")).unwrap();
    assert!(status.contains(&format!("PPid:\t{}\n", app.pid())), "{status}");
    pod.touch("end");
    eventually("the orphan to be reaped", || !orphan.exists());
    app.assert_stays();
}

#[test]
fn the_command_owns_the_terminal_and_survives_ctrl_z() {
    let pod = Pod::new();
    let script = "trap 'exit 5' INT; echo ready; read line </dev/tty; echo got $line; read line";
    fs::write(pod.path("console"), script).unwrap();
    let line = "exec ./lastcall-shim run --name=app -- sh console";
    let mut terminal = Process::start(
        pod.command("script")
            .args(["-qec", line, "/dev/null"])
            .env("SHELL", "/bin/sh")
            .stdin(Stdio::piped()),
    );
    terminal.await_log("ready");
    terminal.type_in("\x1a");
    terminal.await_log("^Z");
    terminal.type_in("hello\n");
    terminal.await_log("got hello");
    terminal.type_in("\x03");
    terminal.assert_exits(5);
}

#[test]
fn a_deliberate_sigstop_is_not_undone() {
    let pod = Pod::new();
    let mut app = pod.run_after("echo $$ >pid", "app", "", "await end");
    kill("STOP", &pod.read("pid"));
    pod.touch("end");
    app.assert_stays();
    app.signal("CONT");
    app.assert_exits(0);
}

#[test]
fn the_command_runs_without_a_state_folder() {
    let pod = Pod::new();
    fs::remove_dir(pod.path("state")).unwrap();
    let mut app = pod.run("app", "", "exit 4");
    app.assert_exits(4);
    app.assert_logged("cannot keep the state of \"app\"");
}

#[test]
fn a_broken_log_harms_neither_the_shim_nor_the_command() {
    let pod = Pod::new();
    // Without the folder the shim has something to say.
    fs::remove_dir(pod.path("state")).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = pod.shim("run --name=app -- sleep 0.3").stderr(writer).status().unwrap();
    assert_eq!(status.code(), Some(0));
}

#[test]
fn idle_shims_never_wake() {
    let pod = Pod::new();
    let shims = [pod.idle("app", ""), pod.idle("proxy", "--role=sidecar --main=app")];
    let switches = || {
        shims.each_ref().map(|shim| {
            let status = fs::read_to_string(format!("/proc/{}/status", shim.pid())).unwrap();
            status.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
        })
    };
    eventually("a spell with no wake-up", || {
        let before = switches();
        settle();
        before == switches()
    });
}
