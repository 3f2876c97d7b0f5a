//! The channel by which events reach a reader.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::mpsc;
use toprope_protocol::Event;

/// A reader that is this many events behind gets no live-only ones, which stored events repeat anyway.
const LIVE_BACKLOG: usize = 1_024;

/// Which events a reader gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feed {
    Stored,
    /// Deltas and command output too, except while the reader is far behind.
    Live,
}

/// Events, in order. A slow reader never slows a run.
#[derive(Debug)]
pub struct Events {
    receiver: mpsc::UnboundedReceiver<Event>,
    behind: Arc<AtomicUsize>,
}

impl Events {
    /// The next event, or `None` at the end. Cancel-safe.
    pub async fn next(&mut self) -> Option<Event> {
        let event = self.receiver.recv().await?;
        self.behind.fetch_sub(1, Ordering::Relaxed);
        Some(event)
    }
}

/// The sending end. Dropping it ends the events.
pub(crate) struct Outlet {
    pub feed: Feed,
    sender: mpsc::UnboundedSender<Event>,
    behind: Arc<AtomicUsize>,
}

impl Outlet {
    pub fn new(feed: Feed) -> (Self, Events) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let behind = Arc::<AtomicUsize>::default();
        (Self { feed, sender, behind: behind.clone() }, Events { receiver, behind })
    }

    /// False once the reader has gone.
    pub fn send(&self, event: &Event) -> bool {
        if event.seq.is_none() && (self.feed == Feed::Stored || self.behind.load(Ordering::Relaxed) >= LIVE_BACKLOG) {
            return true;
        }
        self.behind.fetch_add(1, Ordering::Relaxed);
        self.sender.send(event.clone()).is_ok()
    }
}
