//! `enqueue`. All of the input is checked before any of it is stored.

use std::{
    fs,
    io::{self, IsTerminal, Read},
};

use serde_json::{Value, json};

use super::{
    Exit, Outcome,
    arguments::Order,
    terminal::{Terminal, note, progress},
};
use crate::{
    client::{Enqueue, Valir},
    model::{Enqueued, Error},
    words::{Words, counted},
};

/// How many jobs go between two moves of the progress bar.
const BATCH: usize = 10_000;

pub(super) async fn enqueue(valir: &Valir, out: &Terminal, order: &Order) -> Outcome {
    let refuse = |why| Exit::BadInput(format!("{why}; nothing was stored"));
    let (source, text) = read(order).map_err(refuse)?;
    let payloads = payloads(order, &source, &text, valir.config().max_payload).map_err(refuse)?;
    if order.idempotency_key.is_some() && payloads.len() > 1 {
        return Err(refuse(format!(
            "`--idempotency-key` is for one job, and {source} has {}",
            payloads.len()
        )));
    }

    let (mut stored, bar) = (Vec::<Enqueued>::new(), progress(payloads.len() as u64));
    for batch in payloads.chunks(BATCH) {
        match valir.enqueue_batch(batch.iter().map(|payload| request(valir, order, payload))).await
        {
            Ok(enqueued) => stored.extend(enqueued),
            Err(Error::Batch { stored: these, cause }) => {
                let known = stored.len() + these.iter().take_while(|it| it.is_some()).count();
                let why = format!(
                    "the first {} were stored; then: {cause}",
                    counted(known as u64, "job")
                );
                return Err(if known == 0 { Exit::from(*cause) } else { Exit::Store(why) });
            }
            Err(error) => return Err(error.into()),
        }
        bar.inc(batch.len() as u64);
    }
    drop(bar);

    let text = match stored[..] {
        [Enqueued { id, is_duplicate: true }] => {
            format!("Stored nothing: the job {id} has this key.")
        }
        [Enqueued { id, .. }] => format!("Enqueued {id}."),
        _ => format!("Enqueued {} jobs.", stored.len().words()),
    };
    let json = stored.iter().map(|job| json!({ "id": job.id, "is_duplicate": job.is_duplicate }));
    out.answer(&json.filter(|_| out.wants_json).collect::<Value>(), &text)?;
    // The jobs are stored, so no failure to look may say otherwise.
    if valir.workers().await.is_ok_and(|all| all.iter().all(|it| !it.queues.contains(&order.queue)))
    {
        note(&format!(
            "warning: no live worker serves the queue {:?}; `--queue` names another",
            order.queue
        ));
    }
    Ok(())
}

fn request(valir: &Valir, order: &Order, payload: &str) -> Enqueue {
    let mut request = valir.queue(&order.queue).enqueue_raw(&order.name, payload);
    request = order.delay.into_iter().fold(request, Enqueue::delay);
    request = order.priority.into_iter().fold(request, Enqueue::priority);
    request = order.max_attempts.into_iter().fold(request, Enqueue::max_attempts);
    order.idempotency_key.iter().fold(request, Enqueue::idempotency_key)
}

/// What to call the input, and its text.
fn read(order: &Order) -> Result<(String, String), String> {
    let file = order.file.as_ref().filter(|path| path.as_os_str() != "-");
    let (source, bytes) = match (&order.payload, file) {
        (Some(payload), _) => return Ok(("the payload".into(), payload.clone())),
        (None, Some(path)) => (path.display().to_string(), fs::read(path)),
        (None, None) if order.file.is_none() && io::stdin().is_terminal() => {
            return Err(
                "give a payload (`null` for a job that has none), `--file`, or a pipe".into()
            );
        }
        (None, None) => {
            let mut bytes = Vec::new();
            ("standard input".into(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        }
    };
    let bytes = bytes.map_err(|error| format!("cannot read {source}: {error}"))?;
    // A byte order mark is dropped, and may say UTF-16, which is what PowerShell writes.
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged {
        let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
        return Err(format!(
            "line {line} of {source} is not {}; save it as UTF-8",
            encoding.name()
        ));
    }
    // JSON has no carriage return inside a value, so each one ends a line.
    Ok((source, text.replace("\r\n", "\n").replace('\r', "\n")))
}

fn payloads<'a>(
    order: &Order,
    source: &str,
    text: &'a str,
    limit: usize,
) -> Result<Vec<&'a str>, String> {
    let checked = |payload: &'a str| check(payload, order, limit).map(|()| payload.trim());
    if order.payload.is_some() {
        return Ok(vec![checked(text).map_err(|why| format!("{source} {why}"))?]);
    }
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let read = |(number, line): (u64, _)| {
        checked(line).map_err(|why| format!("line {number} of {source} {why}"))
    };
    let payloads: Vec<_> = lines.map(read).collect::<Result<_, _>>()?;
    if payloads.is_empty() { Err(format!("{source} is empty")) } else { Ok(payloads) }
}

/// The payload is parsed only to check it. What is stored is its text, so every number stays exact.
fn check(payload: &str, order: &Order, limit: usize) -> Result<(), String> {
    if payload.len() > limit {
        return Err(format!(
            "is {} bytes, over the limit of {}",
            payload.len().words(),
            limit.words()
        ));
    }
    match serde_json::from_str(payload) {
        Ok(Value::Object(_) | Value::Null) => Ok(()),
        Ok(_) if order.any_json => Ok(()),
        Ok(Value::Array(_)) => Err(
            "is an array: `jq -c '.[]'` makes a job of each item, and `--any-json` one of it all"
                .into(),
        ),
        Ok(_) => {
            Err("is not an object, as a job's payload is; `--any-json` takes it anyway".into())
        }
        Err(error) if order.payload.is_some() => Err(format!("is not JSON: {error}")),
        Err(error) => {
            let what = error.to_string().replace(" at line 1 column", " at column");
            let hint = if error.is_eof() {
                " (`jq -c` puts each job on one line, and `jq -c '.[]'` splits an array)"
            } else {
                ""
            };
            Err(format!("is not JSON: {what}{hint}"))
        }
    }
}
