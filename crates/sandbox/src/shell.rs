//! A session's way to start processes.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::net::unix::pipe::{Receiver, Sender};
use toprope_protocol::{Error, ErrorCode};

use crate::confinement::{Confined, Confinement};
use crate::environment::Environment;
use crate::output::Output;
use crate::program::Program;
use crate::tree::{Exit, Forest, Kind, Tree};

#[derive(Debug, Clone)]
pub struct ShellOptions {
    /// The whole environment of every child, already without secrets.
    pub env: Vec<(OsString, OsString)>,
    /// The session's `TMPDIR`, an absolute path: made on first use, private, and removed at the end.
    pub tmp_dir: PathBuf,
}

/// A line for `bash -c`.
#[derive(Debug, Clone, Default)]
pub struct Command {
    pub line: String,
    pub workdir: PathBuf,
    /// An approved escalation: this one command runs outside the sandbox.
    pub escape: bool,
    pub extra_env: Vec<(OsString, OsString)>,
}

impl Command {
    pub fn new(line: impl Into<String>, workdir: impl Into<PathBuf>) -> Self {
        Self { line: line.into(), workdir: workdir.into(), ..Self::default() }
    }
}

/// A running command. Its parts can be used at the same time, and moved apart.
#[derive(Debug)]
pub struct Process {
    pub tree: Tree,
    pub output: Output,
}

/// A running program. Its parts can be moved apart; keep `tree` for as long as it should live.
#[derive(Debug)]
pub struct Child {
    pub tree: Tree,
    pub stdin: Sender,
    pub stdout: Receiver,
    pub stderr: Receiver,
}

/// Starts and owns a session's processes. Clones share them, and dropping the last clone closes it.
#[derive(Debug, Clone)]
pub struct Shell(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    env: Environment,
    tmp_dir: PathBuf,
    tmp_dir_made: AtomicBool,
    forest: Arc<Forest>,
}

impl Shell {
    pub fn new(options: ShellOptions) -> Self {
        let mut env = Environment::new(&options.env);
        env.make_unattended();
        env.set("TMPDIR", &options.tmp_dir);
        Self(Arc::new(Inner {
            env,
            tmp_dir: options.tmp_dir,
            tmp_dir_made: AtomicBool::new(false),
            forest: Forest::new(),
        }))
    }

    /// The session's `TMPDIR`, which this makes if it is missing.
    pub fn tmp_dir(&self) -> io::Result<&Path> {
        make_private_dir(&self.0.tmp_dir)?;
        self.0.tmp_dir_made.store(true, Ordering::Relaxed);
        Ok(&self.0.tmp_dir)
    }

    /// Sets the sandbox for later commands, or lifts it. On an error the earlier one stays in force.
    pub async fn confine(&self, confinement: Option<Confinement>) -> Result<Confined, Error> {
        match confinement {
            None => Ok(Confined::default()),
            Some(_) => Err(Error::new(ErrorCode::SandboxUnavailable, "There is no back end.", "Use full-access.")),
        }
    }

    /// Runs a line in bash, with no stdin or terminal, and with stdout and stderr in one pipe.
    pub async fn spawn(&self, command: Command) -> io::Result<Process> {
        let mut env = self.prepare(&command.workdir)?;
        env.extend(&command.extra_env);
        let (reader, writer) = io::pipe()?;
        let output = Output::new(reader.into())?;
        let null = File::open("/dev/null")?;
        // Some builds of bash read `.bashrc` in an SSH session unless told not to.
        let argv = ["bash", "--norc", "-c", "--", &command.line].map(OsString::from);
        let program = Program {
            path: &self.0.env.bash()?,
            argv: &argv,
            env: &env,
            workdir: &command.workdir,
            files: &[null.as_fd(), writer.as_fd(), writer.as_fd()],
            mark: None,
            restrictions: None,
        };
        Ok(Process { tree: self.0.forest.plant(Kind::Command, program)?, output })
    }

    /// Runs a program outside the sandbox. A name with no slash is looked up on `PATH`.
    pub fn spawn_program(
        &self,
        argv: &[impl AsRef<std::ffi::OsStr>],
        workdir: &Path,
        extra_env: &[(OsString, OsString)],
    ) -> io::Result<Child> {
        let argv: Vec<OsString> = argv.iter().map(Into::into).collect();
        let name = argv.first().ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "no program is named"))?;
        let mut env = self.prepare(workdir)?;
        env.extend(extra_env);
        let path = if name.as_encoded_bytes().contains(&b'/') {
            PathBuf::from(name)
        } else {
            let missing = || io::Error::new(io::ErrorKind::NotFound, format!("{} is not on PATH", name.display()));
            env.programs(name).next().ok_or_else(missing)?
        };
        let ((its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let files = [its_stdin.as_fd(), its_stdout.as_fd(), its_stderr.as_fd()];
        let program =
            Program { path: &path, argv: &argv, env: &env, workdir, files: &files, mark: None, restrictions: None };
        Ok(Child {
            tree: self.0.forest.plant(Kind::Program, program)?,
            stdin: Sender::from_owned_fd(stdin.into())?,
            stdout: Receiver::from_owned_fd(stdout.into())?,
            stderr: Receiver::from_owned_fd(stderr.into())?,
        })
    }

    /// What the sandbox visibly stopped, judged by how a confined command ended and the end of what it printed.
    pub fn refusal(&self, _exit: Exit, _output_tail: &str) -> Option<String> {
        None
    }

    /// Whether a command, or anything that one left behind, may still be running.
    pub fn has_leftovers(&self) -> bool {
        self.0.forest.commands_may_run()
    }

    /// Ends every command's tree, as [`Tree::kill`] does. Programs go on, and the shell stays usable.
    pub fn end_commands(&self) {
        self.0.forest.end_commands();
    }

    /// Ends every process and removes `TMPDIR`. Nothing can be started afterwards.
    pub fn close(&self) {
        self.0.close();
    }

    /// Readies the session for a child in `workdir`, and gives that child's environment.
    fn prepare(&self, workdir: &Path) -> io::Result<Environment> {
        if self.0.forest.is_closed() {
            return Err(crate::tree::closed());
        }
        self.0.forest.watch(&self.0.env, self.tmp_dir()?)?;
        let mut env = self.0.env.clone();
        env.set("PWD", workdir);
        Ok(env)
    }
}

impl Inner {
    fn close(&self) {
        let watcher = self.forest.close();
        if self.tmp_dir_made.swap(false, Ordering::Relaxed) {
            let _ = fs::remove_dir_all(&self.tmp_dir);
        }
        drop(watcher);
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.close();
    }
}

/// Makes a folder that only this user can enter. A link, or a folder that others own or share, is refused.
pub(crate) fn make_private_dir(path: &Path) -> io::Result<()> {
    let make = || {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let found = fs::symlink_metadata(path)?;
        if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o002 != 0 {
            return Err(io::Error::other("it is a link, or not this user's alone; remove it"));
        }
        match found.mode() & 0o777 {
            0o700 => Ok(()),
            _ => fs::set_permissions(path, fs::Permissions::from_mode(0o700)),
        }
    };
    make().map_err(|error| io::Error::new(error.kind(), format!("cannot use the folder {}: {error}", path.display())))
}
