//! The command line as a new user meets it.

use std::{net::TcpListener, process::Stdio};

use serde_json::json;

use crate::{Folder, JOB, Output};

/// The subcommands that `--help` lists for people, as opposed to the chart.
pub fn commands() -> Vec<String> {
    let help = Folder::new().run("--help").stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    (lines.take_while(|line| !line.is_empty()))
        .filter(|line| !line.contains("the Helm chart runs this"))
        .filter_map(|line| line.split_whitespace().next().map(str::to_owned))
        .filter(|name| name != "help")
        .collect()
}

#[test]
fn every_help_has_examples_and_the_version_is_the_crates() {
    let folder = Folder::new();
    assert!(commands().contains(&"explain".to_owned()));
    for command in commands() {
        let help = folder.run(&format!("{command} --help"));
        let (_, examples) = help.says(0, &["\nExample"]).stdout.split_once("\nExample").unwrap();
        assert!(examples.contains(&format!("lastcall {command} ")), "{examples}");
    }
    folder.run("--help").says(0, &["Examples:"]);
    folder.run("").says(2, &["Usage: lastcall", "Examples:"]);
    let version = format!("lastcall {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(folder.run("--version").stdout, version);
}

#[test]
fn kubectl_completes_the_plugins_commands_flags_and_values() {
    let folder = Folder::new();
    let link = folder.0.path().join("kubectl_complete-lastcall");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_lastcall"), &link).unwrap();
    for (words, completed) in [
        ("expl", "explain\n:0\n"),
        ("console appr", "approve\n:0\n"),
        ("explain --di", "--diff\n:0\n"),
        ("explain -o j", "json\n:0\n"),
        ("explain -f ", ":0\n"),
    ] {
        let mut command = folder.command(link.to_str().unwrap());
        assert_eq!(Output::of(command.args(words.split(' '))).stdout, completed, "{words}");
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let script = Folder::new().run("completions bash").stdout;
    let folder = Folder::new().with("completions", script);
    for (words, completed) in [
        ("lastcall expl", "explain"),
        ("lastcall explain --di", "--diff"),
        ("lastcall explain -o j", "json"),
    ] {
        let press_tab = r#". ./completions; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _lastcall lastcall "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
        let mut bash = folder.command("bash");
        bash.args(["-c", press_tab, "bash"]).args(words.split(' '));
        assert_eq!(Output::of(&mut bash).stdout.trim(), completed, "{words}");
    }
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        folder.run(&format!("completions {shell}")).says(0, &["explain"]);
    }
}

#[test]
fn colour_appears_only_on_a_terminal_that_wants_it() {
    let folder = Folder::new().with("job.yaml", JOB.replace("\"90\"", "soon"));
    let on_a_terminal = |variable: &str, arguments: &str| {
        let line = format!("{variable} \"$LASTCALL\" {arguments}");
        let mut script = folder.command("script");
        script.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm");
        Output::of(script.env("LASTCALL", env!("CARGO_BIN_EXE_lastcall"))).stdout
    };
    for arguments in ["explain -f job.yaml", "explain -f gone.yaml", "--help"] {
        assert!(on_a_terminal("", arguments).contains('\x1b'), "{arguments}");
        let piped = folder.run(arguments);
        for plain in [
            piped.stdout + &piped.stderr,
            on_a_terminal("NO_COLOR=1", arguments),
            on_a_terminal("TERM=dumb", arguments),
        ] {
            assert!(!plain.is_empty() && !plain.contains('\x1b'), "{plain:?}");
        }
    }
    assert!(!on_a_terminal("", "explain -f job.yaml -o json").contains('\x1b'));
}

#[test]
fn output_into_a_closed_pipe_is_no_error() {
    let folder = Folder::new().with("job.yaml", JOB);
    for arguments in
        ["explain -f job.yaml", "explain -f job.yaml -o json", "completions bash", "--help"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = Output::of(folder.lastcall(arguments).stdout(Stdio::from(writer)));
        assert_eq!((output.code, &*output.stderr), (0, ""), "{arguments}");
    }
}

#[test]
fn errors_say_what_to_do_next() {
    // It never answers in HTTP, and stays bound so that the port is nobody else's.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
    });
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let folder = Folder::new().with("config", kubeconfig.to_string());
    for (arguments, said) in [
        ("status", "set KUBECONFIG or pass --kubeconfig"),
        ("status --kubeconfig gone", "gone"),
        ("status --kubeconfig config", "kubectl cluster-info"),
        ("explain job/a --kubeconfig config", "kubectl cluster-info"),
        ("status --kubeconfig config --context prod", "kubectl config get-contexts"),
        ("status -o yaml", "possible values: text, json"),
        ("status -n a/b", "lowercase letters"),
        ("stauts", "'status'"),
        ("explain job.yaml", "use -f"),
        ("explain replicaset/db", "kubectl get KIND NAME -o yaml"),
        ("explain job", "job/NAME"),
        ("explain job/a --config values.yaml", "cannot be used with"),
    ] {
        let output = folder.run(arguments);
        assert!(output.says(2, &[said]).stdout.is_empty(), "{arguments}");
    }
}

#[test]
fn a_kubeconfig_list_is_read_as_kubectl_reads_it() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let real = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
    });
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let folder = (Folder::new().with("real", real.to_string()))
        .with("blank", "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\nclusters: null\n")
        .with("empty", "");
    for list in ["gone:real", "blank:real", ":empty:real:gone:"] {
        let output = Output::of(folder.lastcall("status").env("KUBECONFIG", list));
        output.says(2, &["cannot reach the cluster"]);
    }
}
