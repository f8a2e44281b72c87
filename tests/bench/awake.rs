//! Keeps the cores from sleeping. A busy hypervisor takes milliseconds to wake one, for which a
//! server and its client would wait at every turn.

use std::{
    fs,
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

/// Runs `work` while each core spins at the idle priority, which gives way to anything else.
pub fn during(work: impl FnOnce()) {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_over = &AtomicBool::new(false);
    thread::scope(|scope| {
        let _end = SetOnDrop(is_over);
        for core in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(move || spin(core, is_over));
        }
        work();
    });
}

fn spin(core: usize, is_over: &AtomicBool) {
    let own = fs::read_link("/proc/thread-self").expect("find this thread");
    let id = own.file_name().expect("a thread has an id");
    let pin = ("taskset", ["--cpu-list", "--pid", &core.to_string()]);
    for (program, options) in [pin, ("chrt", ["--idle", "--pid", "0"])] {
        let output = Command::new(program).args(options).arg(id).output().expect("start a program");
        assert!(output.status.success(), "{output:?}");
    }
    while !is_over.load(Relaxed) {}
}
