//! `retry`, `cancel`, `delete`, `pause`, `resume` and `purge`.

use serde_json::json;

use super::{
    Exit, Outcome,
    arguments::{Chosen, Consent},
    terminal::{Terminal, confirm, note, progress},
};
use crate::{
    backend::Flow,
    client::Valir,
    inspect::{Action, Bulk, State},
    words::counted,
};

pub(super) async fn jobs(
    valir: &Valir,
    out: &Terminal,
    action: Action,
    mut chosen: Chosen,
) -> Outcome {
    let (verb, past, fit) = match action {
        Action::Retry => ("retry", "Retried", "dead or scheduled"),
        Action::Cancel => ("cancel", "Cancelled", "waiting or running"),
        Action::Delete => ("delete", "Deleted", "there"),
    };
    if action == Action::Retry {
        chosen.conditions.state.get_or_insert(State::Dead);
    }
    chosen.ids.sort_unstable();
    chosen.ids.dedup();
    let bulk = match &chosen.ids[..] {
        [] => valir.inspect().bulk(action, chosen.conditions.filter()).await?,
        ids => valir.inspect().bulk_by_id(action, ids.iter().copied()),
    };
    if action != Action::Retry && bulk.total() > 0 {
        let among = if bulk.searches() { "every match among " } else { "" };
        confirm(&chosen.consent, &format!("{verb} {among}{}", counted(bulk.total(), "job")))?;
    }
    let changed = carry_out(bulk, out, past).await?;
    match (chosen.ids.len() as u64).saturating_sub(changed) {
        0 => Ok(()),
        left => Err(Exit::No(format!("cannot {verb} {}: not {fit}", counted(left, "job")))),
    }
}

pub(super) async fn purge(
    valir: &Valir,
    out: &Terminal,
    queue: &str,
    consent: &Consent,
) -> Outcome {
    let bulk = valir.inspect().purge(queue).await?;
    if bulk.total() == 0 {
        return out.answer(
            &json!({ "changed": 0 }),
            &format!("The queue {queue:?} has no waiting jobs."),
        );
    }
    confirm(consent, &format!("purge {} from {queue:?}", counted(bulk.total(), "waiting job")))?;
    carry_out(bulk, out, "Purged").await.map(drop)
}

async fn carry_out(mut bulk: Bulk, out: &Terminal, past: &str) -> Result<u64, Exit> {
    let bar = progress(bulk.total());
    loop {
        match bulk.step().await {
            Ok(true) => bar.set_position(bulk.examined()),
            Ok(false) => break,
            Err(error) => {
                return Err(Exit::Store(format!(
                    "stopped after {}: {error}",
                    counted(bulk.changed(), "job")
                )));
            }
        }
    }
    drop(bar);
    let changed = bulk.changed();
    out.answer(&json!({ "changed": changed }), &format!("{past} {}.", counted(changed, "job")))?;
    Ok(changed)
}

pub(super) async fn flow(valir: &Valir, out: &Terminal, queues: &[String], flow: Flow) -> Outcome {
    let (known, is_pause) = (valir.inspect().queues().await?, flow == Flow::Paused);
    for name in queues {
        let queue = valir.queue(name);
        if is_pause {
            queue.pause().await?;
        } else {
            queue.resume().await?;
        }
        if known.iter().all(|known| known.name != *name) {
            note(&format!(
                "warning: the queue {name:?} has no job and no worker; is that its name?"
            ));
        }
    }
    let text = format!("{} {}.", if is_pause { "Paused" } else { "Resumed" }, queues.join(", "));
    out.answer(&json!({ "queues": queues, "paused": is_pause }), &text)
}
