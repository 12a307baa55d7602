//! Runs the handlers of events that go to every worker, in the order in which they arrive.

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::{
    model::{Body, Contexts, JobId, Record},
    run::{Host, JobContext, Registry, run_in_process},
};

/// Ends when the worker stops, after the events that had arrived by then.
pub(super) async fn hear(
    host: Arc<Host>,
    registry: Arc<Registry>,
    mut events: mpsc::Receiver<Body>,
) {
    loop {
        let event = tokio::select! {
            biased;
            () = host.aborting.cancelled() => return,
            () = host.stopping.cancelled(), if !events.is_closed() => {
                events.close();
                continue;
            }
            event = events.recv() => event,
        };
        let Some(body) = event else { return };
        handle(&host, &registry, &body).await;
    }
}

pub(super) async fn handle(host: &Arc<Host>, registry: &Registry, body: &Body) {
    for plan in registry.broadcasts(body.name()) {
        let record = Record { body: body.clone(), ..Record::blank(JobId::new()) };
        let outcome = match Contexts::unseal(&body.contexts(), &host.valir.config().codecs) {
            Ok(contexts) => {
                run_in_process(&JobContext::in_process(host, record, contexts), plan).await
            }
            Err(error) => Err(error),
        };
        if let Err(error) = outcome {
            tracing::error!(worker = host.id, topic = body.name(), %error, "a broadcast handler failed");
        }
    }
}
