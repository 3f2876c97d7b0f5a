//! System-call filters for what Landlock and namespaces leave open.

use std::collections::BTreeMap;

use libc::{c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64, each call has a second number with this bit set.
const X32: c_long = 0x4000_0000;
/// The bits of a socket's type that are not flags.
const TYPE_MASK: u64 = 0xf;

/// The kinds of socket that a command may open.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sockets {
    pub internet: bool,
    pub unix: bool,
}

/// Refuses other sockets as "Network is unreachable", which is what a person or a model needs to read.
pub(super) fn sockets(allowed: Sockets) -> Result<BpfProgram, BackendError> {
    let mut families = vec![libc::AF_NETLINK];
    families.extend(allowed.internet.then_some([libc::AF_INET, libc::AF_INET6]).into_iter().flatten());
    families.extend(allowed.unix.then_some(libc::AF_UNIX));
    let other_family = families.into_iter().map(|family| argument(0, SeccompCmpOp::Ne, family));
    let socket = vec![
        rule(other_family)?,
        // Programs list the network interfaces this way. Other netlink protocols can reach processes.
        rule([argument(0, SeccompCmpOp::Eq, libc::AF_NETLINK), argument(2, SeccompCmpOp::Ne, libc::NETLINK_ROUTE)])?,
    ];
    let mut pair = vec![rule([argument(0, SeccompCmpOp::Ne, libc::AF_UNIX)])?];
    if !allowed.unix {
        // One of a datagram pair can still send to any address. The kernel takes "raw" to mean the same.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            pair.push(rule([argument(1, SeccompCmpOp::MaskedEq(TYPE_MASK), kind)])?);
        }
    }
    // A ring opens sockets without a system call of their own.
    let calls = [(libc::SYS_socket, socket), (libc::SYS_socketpair, pair), (libc::SYS_io_uring_setup, Vec::new())];
    refuse(calls.into(), libc::ENETUNREACH)
}

/// Early Landlock lets any file be emptied by calls that do not open it for writing.
pub(super) fn no_truncation() -> Result<BpfProgram, BackendError> {
    let empties = |flags_at| {
        let mask = SeccompCmpOp::MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
        let modes = [libc::O_RDONLY, libc::O_ACCMODE].into_iter();
        modes.map(|mode| rule([argument(flags_at, mask.clone(), mode | libc::O_TRUNC)])).collect::<Result<Vec<_>, _>>()
    };
    let calls = vec![
        (libc::SYS_truncate, Vec::new()),
        (libc::SYS_openat, empties(2)?),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, empties(1)?),
        // A filter cannot see the flags of these two.
        (libc::SYS_openat2, Vec::new()),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    refuse(calls, libc::EPERM)
}

/// A user namespace would let root mount the kernel's control files afresh, and it owns them.
pub(super) fn no_mounts() -> Result<BpfProgram, BackendError> {
    refuse(vec![(libc::SYS_mount, Vec::new()), (libc::SYS_fsopen, Vec::new())], libc::EPERM)
}

fn argument(index: u8, comparison: SeccompCmpOp, value: c_int) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value.unsigned_abs().into())
}

fn rule(all: impl IntoIterator<Item = Result<SeccompCondition, BackendError>>) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(all.into_iter().collect::<Result<_, _>>()?)
}

/// Fails each call when one of its rules matches, or always if it has none. A call of another architecture is fatal.
fn refuse(calls: Vec<(c_long, Vec<SeccompRule>)>, errno: c_int) -> Result<BpfProgram, BackendError> {
    let mut rules = BTreeMap::new();
    for (number, when) in calls {
        if cfg!(target_arch = "x86_64") {
            rules.insert(number | X32, Vec::new());
        }
        rules.insert(number, when);
    }
    let refusal = SeccompAction::Errno(errno.unsigned_abs());
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
