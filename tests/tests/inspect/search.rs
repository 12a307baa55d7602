//! Finding jobs by what is in them, and keeping secrets out of that.

use serde::Serialize;
use valir::{
    MessagePack, Valir, context,
    inspect::{Filter, Form, State},
    job,
};
use valir_tests::{Store, on_both_backends};

use crate::scene::{InLine, all, bury, ids, of, put, ready};

on_both_backends!(
    text_is_found_in_names_payloads_contexts_and_errors,
    a_search_is_bounded_and_goes_on_from_its_cursor,
    redacted_fields_are_neither_shown_nor_found,
    other_codecs_and_bytes_are_made_readable,
);

#[context(shared)]
struct Caller {
    email: String,
    region: String,
}

#[job(queue = "pay")]
async fn pay(_order: u32, _cards: Vec<std::collections::BTreeMap<String, String>>) {}

fn payment(valir: &Valir) -> valir::Enqueue {
    let card = [("number", "4111-1111"), ("brand", "Visa")].map(|(a, b)| (a.into(), b.into()));
    let caller = Caller { email: "ada@example.com".into(), region: "Lapland".into() };
    valir.enqueue(Pay { order: 771, cards: vec![card.into()] }).context(caller)
}

async fn text_is_found_in_names_payloads_contexts_and_errors(store: &Store) {
    let valir = store.connect().await;
    let dead = bury(&valir, "q", ["Connection REFUSED", "timed out"]).await;
    let notes = ready(&valir, "q", 100..200).await;
    let paid = payment(&valir).await.unwrap().id;
    for (text, found) in [
        ("refused", dead[0]),
        ("PAY", paid),
        ("visa", paid),
        ("lapland", paid),
        (":142}", notes[42]),
    ] {
        assert_eq!(ids(&valir, &Filter::new().text(text)).await, [found], "{text}");
    }
    assert_eq!(ids(&valir, &Filter::new().name("pay")).await, [paid]);
    assert_eq!(ids(&valir, &Filter::new().name("pa")).await, []);
    assert_eq!(ids(&valir, &of(State::Ready).text("refused")).await, []);
}

async fn a_search_is_bounded_and_goes_on_from_its_cursor(store: &Store) {
    let valir = store.connect().await;
    let jobs = ready(&valir, "q", 0..25_000).await;
    let filter = Filter::new().text(":24999}");
    let first = valir.inspect().jobs(&filter, None, 50).await.unwrap();
    assert!(first.jobs.is_empty() && first.next.is_some());
    assert!((2000..6000).contains(&first.examined) && first.total == 25_000, "{first:?}");
    assert_eq!(ids(&valir, &filter).await, [jobs[24_999]]);
}

async fn redacted_fields_are_neither_shown_nor_found(store: &Store) {
    let valir = store.connect().await;
    let id = payment(&valir).idempotency_key("4111-1111").await.unwrap().id;
    let text = valir.queue("q").enqueue_raw("pay", "number=4111-1111").await.unwrap().id;
    let large = format!(r#"{{"number":"4111-1111","text":"{}"}}"#, "x".repeat(20_000));
    valir.queue("q").enqueue_raw("pay", large).await.unwrap();
    put(&valir, (0..2).map(|n| valir.enqueue(InLine { account: 4111, n }))).await;
    let inspector = valir.inspect().redact(|job, field| {
        (job == "pay" && ["number", "email"].contains(&field))
            || (job, field) == ("in_line", "payload")
    });

    let report = inspector.job(id).await.unwrap().unwrap();
    let shown = r#"{"cards":[{"brand":"Visa","number":"[redacted]"}],"order":771}"#;
    assert_eq!(report.summary.payload.text, shown);
    assert_eq!(report.contexts[0].1.text, r#"{"email":"[redacted]","region":"Lapland"}"#);
    assert_eq!(report.idempotency_key.unwrap().text, "[redacted]");
    assert_eq!(inspector.job(text).await.unwrap().unwrap().summary.payload.form, Form::Hidden);
    for job in all(&inspector, &Filter::new(), 50).await {
        assert!(!job.payload.text.contains("4111"), "{}", job.payload.text);
        assert!(job.key.is_none_or(|key| key.value == "[redacted]"));
    }
    for (secret, unredacted) in [("4111", 5), ("ada@", 1)] {
        assert_eq!(ids(&valir, &Filter::new().text(secret)).await.len(), unredacted);
        assert!(all(&inspector, &Filter::new().text(secret), 50).await.is_empty());
    }
    assert_eq!(all(&inspector, &Filter::new().text("visa"), 50).await[0].id, id);
}

async fn other_codecs_and_bytes_are_made_readable(store: &Store) {
    #[derive(Serialize)]
    struct Wide(u128);

    let valir = store.connect_with(Valir::builder().codec(MessagePack)).await;
    let packed = payment(&valir).await.unwrap().id;
    assert_eq!(ids(&valir, &Filter::new().text(r#""order":771"#)).await, [packed]);

    let valir = store.connect_with(Valir::builder().namespace("json")).await;
    let wide = format!(r#"{{"n":{}}}"#, serde_json::to_string(&Wide(u128::MAX)).unwrap());
    let deep = "[".repeat(3000) + &"]".repeat(3000);
    let payloads: [&[u8]; 4] = [wide.as_bytes(), b"cat.png", &[0xff, 0], deep.as_bytes()];
    put(&valir, payloads.map(|bytes| valir.queue("q").enqueue_raw("raw", bytes))).await;
    let shown: Vec<_> =
        all(&valir.inspect(), &Filter::new(), 5).await.into_iter().map(|it| it.payload).collect();
    assert_eq!(shown[0].pretty(), format!("{{\n  \"n\": {}\n}}", u128::MAX));
    assert_eq!((shown[1].form, &*shown[1].text), (Form::Text, "cat.png"));
    assert_eq!((shown[2].form, &*shown[2].text), (Form::Base64, "/wA="));
    assert_eq!(shown[3].pretty().matches('[').count(), 3000);
}
