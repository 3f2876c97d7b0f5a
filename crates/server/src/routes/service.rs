//! The routes for whoever runs the server. They need no token, and name no session.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde_json::Value;

use crate::app::App;
use crate::error::Result;
use crate::feed::MAX_READERS;
use crate::metrics::Gauge;
use crate::wire::Probe;

pub(super) async fn alive() -> Json<Probe> {
    Json(Probe { status: "ok" })
}

pub(super) async fn ready(State(app): State<Arc<App>>) -> Result<Json<Probe>> {
    app.check_not_draining()?;
    Ok(alive().await)
}

pub(super) async fn metrics(State(app): State<Arc<App>>) -> impl IntoResponse {
    let slots = app.all_slots();
    let open = slots.iter().filter(|slot| slot.current().is_some()).count();
    let busy = slots.iter().filter(|slot| slot.is_busy()).count();
    let readers = MAX_READERS - app.reader_places.available_permits();
    let gauges = [
        Gauge { name: "sessions_open", help: "Sessions in memory.", value: open },
        Gauge { name: "sessions_busy", help: "Sessions with a run going.", value: busy },
        Gauge { name: "subscribers", help: "Open event streams.", value: readers },
    ];
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], app.metrics.text(&gauges))
}

pub(super) async fn openapi() -> Json<Value> {
    Json(crate::openapi())
}
