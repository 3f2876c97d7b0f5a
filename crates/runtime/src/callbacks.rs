//! A host's callbacks, and which events they take from a run's stream.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use toprope_protocol::{EventKind, Notice, NoticeSource, PermissionReply};

use crate::Options;
use crate::session::Core;
use crate::state::{Events, Feed, Outlet};
use crate::sync::lock;

/// An async function of the host's.
pub struct Callback<In, Out>(Arc<dyn Fn(In) -> BoxFuture<'static, Out> + Send + Sync>);

impl<In, Out> Callback<In, Out> {
    pub fn new<F: Future<Output = Out> + Send + 'static>(function: impl Fn(In) -> F + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |input| Box::pin(function(input))))
    }

    /// None if it panicked.
    pub(crate) async fn call(&self, input: In) -> Option<Out> {
        AssertUnwindSafe(async { (self.0)(input).await }).catch_unwind().await.ok()
    }
}

impl<In, Out> Clone for Callback<In, Out> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<In, Out> std::fmt::Debug for Callback<In, Out> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Callback")
    }
}

/// Whether a callback took the notice, and none failed.
async fn deliver(options: &Options, notice: &Notice) -> bool {
    let of_platform = options.on_platform_warning.as_ref().filter(|_| notice.source == NoticeSource::Platform);
    let mut taken = None;
    for callback in options.on_warning.iter().chain(of_platform) {
        let worked = callback.call(notice.clone()).await.is_some();
        taken = Some(worked && taken != Some(false));
    }
    taken == Some(true)
}

pub(crate) async fn deliver_opening(core: &Core, notices: impl FnOnce() -> Vec<Notice>) {
    let options = core.options();
    if options.on_warning.is_some() || options.on_platform_warning.is_some() {
        for notice in notices() {
            if deliver(&options, &notice).await {
                lock(&core.delivered).push(notice);
            }
        }
    }
}

/// Passes a run's events by the callbacks, whether or not anyone reads what is left.
pub(crate) fn route(core: &Arc<Core>, mut events: Events, feed: Feed) -> Events {
    let (core, options) = (core.clone(), core.options());
    let Options { on_warning, on_platform_warning, on_permission, on_question, .. } = &options;
    if on_warning.is_none() && on_platform_warning.is_none() && on_permission.is_none() && on_question.is_none() {
        return events;
    }
    let (outlet, rest) = Outlet::new(feed);
    tokio::spawn(async move {
        let delivered = std::mem::take(&mut *lock(&core.delivered));
        // Dropped at the run's end, which cancels the callbacks that are still thinking.
        let (mut answering, mut asked) = (tokio::task::JoinSet::new(), std::collections::HashSet::new());
        while let Some(event) = events.next().await {
            let core = core.clone();
            // An answer that comes after the request was settled some other way is of no use, and no fault.
            match (&event.kind, options.on_permission.clone(), options.on_question.clone()) {
                (EventKind::PermissionAsked(request), Some(callback), _) if asked.insert(request.request.clone()) => {
                    let request = request.clone();
                    answering.spawn(async move {
                        let failed = || PermissionReply::Reject(Some("The host's callback failed.".into()));
                        core.queue.reply(&request.request, callback.call(request.clone()).await.unwrap_or_else(failed))
                    });
                }
                (EventKind::QuestionAsked(request), _, Some(callback)) => {
                    let request = request.clone();
                    answering.spawn(async move {
                        core.queue.answer(&request.request, callback.call(request.clone()).await.unwrap_or_default())
                    });
                }
                _ => {}
            }
            match event.kind.notice() {
                Some(notice) if delivered.iter().any(|had| had.is_same(notice)) || deliver(&options, notice).await => {}
                _ => drop(outlet.send(&event)),
            }
        }
    });
    rest
}
