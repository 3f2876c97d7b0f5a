//! Reaching Temporal.

use anyhow::{Context, Result, anyhow};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{Client, ClientOptions, Connection};

/// The task queue that `submit` fills and `worker` empties.
#[derive(Debug, clap::Args)]
pub struct Queue {
    /// Temporal's task queue
    #[arg(id = "queue", long = "queue", env = "TOPROPE_FLEET_QUEUE", default_value = "toprope", value_name = "NAME")]
    pub name: String,
}

pub async fn connect() -> Result<Client> {
    let (connection, client) = ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
        .map_err(|cause| anyhow!("Temporal's settings cannot be read: {cause}"))?;
    let address = connection.target.authority().to_owned();
    let connection = Connection::connect(connection).await.map_err(|cause| {
        anyhow!(
            "Cannot reach Temporal at {address}: {}\n  Set TEMPORAL_ADDRESS, or start a server here with `temporal \
             server start-dev`. That program is the Temporal CLI: `temporalio-cli` on conda-forge.",
            anyhow::Error::from(cause).root_cause()
        )
    })?;
    Client::new(connection, client).context("Cannot use Temporal")
}
