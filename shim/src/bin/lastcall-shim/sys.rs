//! The system calls that the standard library lacks. All of the shim's `unsafe` is here.

#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_int, c_short},
    fs::File,
    io, mem,
    net::IpAddr,
    os::{
        fd::{AsRawFd, BorrowedFd, FromRawFd},
        unix::{
            ffi::OsStrExt,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::Path,
    process::{Command, ExitStatus},
    ptr,
    time::Duration,
};

pub type Pid = libc::pid_t;

fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The monotonic clock, which reads the same in every container of a pod.
pub fn now() -> Duration {
    // SAFETY: zero is a valid `timespec`, and the call writes only to it.
    let time = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Sleeps until a descriptor is ready or the time is up, and says which are ready.
pub fn poll<const N: usize>(
    fds: [Option<BorrowedFd>; N],
    events: c_short,
    timeout: Option<Duration>,
) -> [bool; N] {
    let mut fds =
        fds.map(|fd| libc::pollfd { fd: fd.map_or(-1, |fd| fd.as_raw_fd()), events, revents: 0 });
    let millis = timeout
        .map_or(-1, |time| time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(c_int::MAX));
    // SAFETY: the pointer and length describe `fds`. A failure leaves none marked ready.
    unsafe { libc::poll(fds.as_mut_ptr(), N as libc::nfds_t, millis) };
    fds.map(|fd| fd.revents != 0)
}

/// A set of signals.
#[derive(Clone, Copy)]
pub struct Signals(libc::sigset_t);

impl Signals {
    pub fn all() -> Self {
        // SAFETY: zero is a valid `sigset_t`, and the call writes only to it.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigfillset(&mut set);
            Self(set)
        }
    }

    pub fn only(signal: c_int) -> Self {
        // SAFETY: zero is the empty `sigset_t`, and the call writes only to it.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigaddset(&mut set, signal);
            Self(set)
        }
    }

    /// Blocks these signals and delivers them to a file. Also returns the mask from before.
    pub fn divert(mut self) -> io::Result<(File, Self)> {
        let wanted = self.0;
        // SAFETY: both sets are valid, and nothing else owns the new descriptor.
        unsafe {
            let fd = check(libc::signalfd(-1, &wanted, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
            libc::sigprocmask(libc::SIG_BLOCK, &wanted, &mut self.0);
            // If SIGCHLD were inherited as ignored, the kernel would discard exit codes.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            Ok((File::from_raw_fd(fd), self))
        }
    }
}

/// The next pending signal from a file made by [`Signals::divert`].
pub fn next_signal(file: &File) -> Option<libc::signalfd_siginfo> {
    // SAFETY: the record is plain integers, and the kernel writes at most its size.
    unsafe {
        let mut info: libc::signalfd_siginfo = mem::zeroed();
        let read = libc::read(file.as_raw_fd(), (&raw mut info).cast(), size_of_val(&info));
        (read > 0).then_some(info)
    }
}

/// A file that is readable after any file in `folder` is written, or closed by a writer.
pub fn watch_writes(folder: &Path) -> io::Result<File> {
    let folder = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string, and nothing else owns the new descriptor.
    unsafe {
        let fd = check(libc::inotify_init1(libc::IN_CLOEXEC | libc::IN_NONBLOCK))?;
        let file = File::from_raw_fd(fd);
        check(libc::inotify_add_watch(
            fd,
            folder.as_ptr(),
            libc::IN_MODIFY | libc::IN_CLOSE_WRITE,
        ))?;
        Ok(file)
    }
}

/// Takes or releases a shared lock on one byte.
pub fn set_lock(file: &File, byte: u8, held: bool) -> io::Result<()> {
    lock_call(file, libc::F_SETLK, byte, if held { libc::F_RDLCK } else { libc::F_UNLCK }).map(drop)
}

/// Whether another process holds a lock on this byte.
pub fn is_locked(file: &File, byte: u8) -> io::Result<bool> {
    lock_call(file, libc::F_GETLK, byte, libc::F_WRLCK).map(|kind| kind != libc::F_UNLCK)
}

fn lock_call(file: &File, command: c_int, byte: u8, kind: c_int) -> io::Result<c_int> {
    // SAFETY: zero is a valid `flock`, which is what both commands take.
    unsafe {
        let mut lock: libc::flock = mem::zeroed();
        (lock.l_type, lock.l_start, lock.l_len) = (kind as c_short, byte.into(), 1);
        check(libc::fcntl(file.as_raw_fd(), command, &raw mut lock))?;
        Ok(lock.l_type.into())
    }
}

/// Makes orphans this process's children even where it is not PID 1.
pub fn adopt_orphans() {
    // SAFETY: this option takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) };
}

/// A child that has ended or been suspended, if there is one.
pub fn next_changed_child() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: the call writes only to `status`.
    let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED) };
    (pid > 0).then(|| (pid, ExitStatus::from_raw(status)))
}

/// Signals a process, or a group if `pid` is negative. One that is gone needs no signal.
pub fn kill(pid: Pid, signal: c_int) {
    // SAFETY: the call takes no pointers.
    unsafe { libc::kill(pid, signal) };
}

/// Whether standard input is a terminal with this process in its foreground.
pub fn has_terminal() -> bool {
    // SAFETY: the calls take no pointers.
    unsafe { libc::tcgetpgrp(libc::STDIN_FILENO) == libc::getpgrp() }
}

/// Puts a group in the terminal's foreground. SIGTTOU must be blocked.
pub fn give_terminal(group: Pid) -> io::Result<()> {
    // SAFETY: the call takes no pointers.
    check(unsafe { libc::tcsetpgrp(libc::STDIN_FILENO, group) }).map(drop)
}

/// Has the command start with this signal mask, after taking the terminal if told to.
pub fn prepare_child(command: &mut Command, mask: Signals, take_terminal: bool) {
    // SAFETY: between fork and exec the closure makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            if take_terminal {
                let _ = give_terminal(libc::getpid());
            }
            check(libc::sigprocmask(libc::SIG_SETMASK, &mask.0, ptr::null_mut())).map(drop)
        });
    }
}

/// The addresses of this network namespace's interfaces.
pub fn own_addresses() -> Vec<IpAddr> {
    let mut addresses = Vec::new();
    let mut list = ptr::null_mut();
    // SAFETY: the list is valid until it is freed, and each address has the type of its family.
    unsafe {
        if libc::getifaddrs(&mut list) != 0 {
            return addresses;
        }
        for entry in std::iter::successors(list.as_ref(), |entry| entry.ifa_next.as_ref()) {
            let address = entry.ifa_addr;
            match address.as_ref().map(|address| c_int::from(address.sa_family)) {
                Some(libc::AF_INET) => {
                    let v4 = address.cast::<libc::sockaddr_in>().read_unaligned();
                    addresses.push(v4.sin_addr.s_addr.to_ne_bytes().into());
                }
                Some(libc::AF_INET6) => {
                    let v6 = address.cast::<libc::sockaddr_in6>().read_unaligned();
                    addresses.push(v6.sin6_addr.s6_addr.into());
                }
                _ => {}
            }
        }
        libc::freeifaddrs(list);
    }
    addresses
}
