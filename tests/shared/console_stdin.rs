//! `lastcall console --stdin`.

use std::{
    io::{Read, Seek, Write},
    process::Stdio,
};

use lastcall_tests::{
    Cmd, Namespace, Object, Relay, json,
    manifest::{BUSYBOX, SERVE, container},
};

fn piped(ns: &Namespace, script: &str) -> Cmd {
    ns.console_as("alice", "--from deployment/web --reason why -i -- sh -c").arg(script)
}

#[test]
fn a_hundred_megabytes_of_random_bytes_come_back_unchanged() {
    let ns = Namespace::restricted("true");
    let (mut bytes, mut file) = (vec![0; 100_000_000], tempfile::tempfile().unwrap());
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    file.write_all(&bytes).and_then(|()| file.rewind()).unwrap();
    let output = ns
        .console_as("alice", "--from deployment/web --reason why -i -- cat")
        .into_command()
        .stdin(file)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(0), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.stdout == bytes, "{} bytes came back", output.stdout.len());
}

#[test]
fn a_command_that_exits_at_once_is_heard_whole_with_its_streams_apart() {
    let ns = Namespace::restricted("true");
    let containers = [container("app", SERVE), container("vault-agent", SERVE)];
    ns.patch(
        "deployment",
        "web",
        &json!({"spec": {"template": {"spec": {"containers": containers}}}}),
    );
    let output = piped(&ns, r"printf 'a\r\nb'; printf oops >&2; exit 3")
        .stdin("x".repeat(5_000_000))
        .output();
    assert_eq!((output.code, &*output.stdout), (Some(3), "a\r\nb"));
    assert!(output.stderr.ends_with("oops"), "{}", output.stderr);
    ns.console_as("alice", "--from deployment/web --reason why -- true")
        .stdin("x")
        .says(0, &["--stdin"]);
}

#[test]
fn a_command_never_takes_a_part_of_its_input_for_the_whole() {
    let ns = Namespace::restricted("true");
    let mut command =
        piped(&ns, "cat >>/host/journal; echo committed >>/host/journal").into_command();
    let mut client = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    client.stdin.as_mut().unwrap().write_all(b"first half\n").unwrap();
    ns.wait_for_journal("first half");
    client.kill().and_then(|()| client.wait()).unwrap();

    ns.wait_for_job(ns.list("job", "")[0].name(), "Failed");
    assert_eq!(ns.journal(), ["first half"]);
}

#[test]
fn a_lost_connection_is_not_success_though_the_command_succeeds() {
    let ns = Namespace::enabled("cut");
    let relay = Relay::start();
    let open = format!("--image {BUSYBOX} --reason why -i -- sh -c");
    let script = "echo begun; sleep 3; echo unheard";
    let mut command =
        ns.console_user().console_through(&relay.address, &open).arg(script).into_command();
    let streams = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut client = streams.spawn().unwrap();
    client.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();

    relay.cut();

    let output = client.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(255) && said.contains("lost the connection"), "{said}");
}
