//! What a child does to confine itself, just before it executes. See `launch.rs` for what it must not do there.
#![allow(unsafe_code, reason = "these system calls have no safe wrapper that leaves the host's memory alone")]

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::io::Errno;
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

use super::launch::checked;

#[derive(Debug, Default)]
pub(crate) struct Restrictions {
    pub(super) namespaces: Option<Namespaces>,
    /// The only capabilities that the program may have; `None` leaves them alone.
    pub(super) capabilities: Option<CapabilitySet>,
    pub(super) ruleset: Option<OwnedFd>,
    pub(super) filters: Vec<BpfProgram>,
}

impl Restrictions {
    pub(super) fn impose(&self) -> io::Result<()> {
        thread::set_no_new_privs(true)?;
        if let Some(ruleset) = &self.ruleset {
            // SAFETY: the call takes a descriptor and flags, and touches no memory.
            checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
        }
        if let Some(kept) = self.capabilities {
            self.limit_capabilities(kept)?;
        }
        for filter in &self.filters {
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(())
    }

    fn limit_capabilities(&self, kept: CapabilitySet) -> io::Result<()> {
        let held = thread::capabilities(None)?;
        let permitted = if self.namespaces.is_some() {
            // Earlier commands can see this process, which still shares the host's memory. They cannot trace it
            // while it holds more than they do, so the bounding set is left to take the rest away at exec.
            for bit in (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
                match (!kept.contains(bit)).then(|| thread::remove_capability_from_bounding_set(bit)) {
                    Some(Err(Errno::INVAL)) => break,
                    Some(Err(error)) => return Err(error.into()),
                    _ => {}
                }
            }
            held.permitted
        } else {
            held.permitted & kept
        };
        let limited = CapabilitySets { effective: permitted & kept, permitted, inheritable: CapabilitySet::empty() };
        Ok(thread::set_capabilities(None, limited)?)
    }
}

/// The namespaces of a running sandbox, in the order in which they can be entered.
#[derive(Debug)]
pub(super) struct Namespaces(pub Vec<OwnedFd>);

impl Namespaces {
    pub fn enter(&self) -> io::Result<()> {
        Ok(self.0.iter().try_for_each(|namespace| thread::move_into_link_name_space(namespace.as_fd(), None))?)
    }
}
