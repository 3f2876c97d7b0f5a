//! Processes on systems other than Linux, where a tree is its process group.
#![allow(unsafe_code, reason = "the standard library has no safe way to start a session")]

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::time::Duration;
use std::{io, process};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::unix::AsyncFd;

use crate::program::Program;
use crate::tree::Mark;

pub(crate) const MARKS: bool = false;
const GRACE: Duration = Duration::from_millis(50);

/// A child here cannot confine itself: Seatbelt wraps its command line instead.
#[derive(Debug)]
pub(crate) enum Restrictions {}

pub(crate) fn launch(program: &Program<'_>) -> io::Result<Pid> {
    let ([name, arguments @ ..], [stdin, stdout, stderr], None) = (program.argv, program.files, program.restrictions)
    else {
        return Err(io::ErrorKind::Unsupported.into());
    };
    let mut command = process::Command::new(program.path);
    command.arg0(name).args(arguments).env_clear().envs(program.env.iter()).current_dir(program.workdir);
    command
        .stdin(stdin.try_clone_to_owned()?)
        .stdout(stdout.try_clone_to_owned()?)
        .stderr(stderr.try_clone_to_owned()?);
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    Ok(Pid::from_child(&command.spawn()?))
}

pub(crate) fn exit_announcer(_: Pid) -> Option<AsyncFd<OwnedFd>> {
    None
}

pub(crate) fn any_marked(_: &dyn Fn(Mark) -> bool) -> bool {
    false
}

/// Asks the groups to end. The caller then kills them.
pub(crate) fn end_trees(leaders: &[Pid], _: &dyn Fn(Mark) -> bool) {
    if leaders.iter().filter(|&&group| kill_process_group(group, Signal::TERM).is_ok()).count() > 0 {
        std::thread::sleep(GRACE);
    }
}
