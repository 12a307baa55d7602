//! The shop through its API. Jobs are in memory, and their delays pass in virtual time.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use axum::http::StatusCode;
use serde_json::{Value, json};
use shop::{Shop, client::Client, partners::Partners};
use tempfile::TempDir;
use valir::{JobError, Report, Valir};
use valir_tests::{Process, Server, Signal, eventually, soon};

#[derive(Default)]
struct Fake {
    calls: Mutex<Vec<String>>,
    carrier_failures: AtomicU32,
    /// While a test holds it, a charge that has begun does not end.
    bank: tokio::sync::Mutex<()>,
}

impl Fake {
    fn note(&self, call: String) {
        self.calls.lock().unwrap().push(call);
    }

    fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }
}

#[async_trait]
impl Partners for Fake {
    async fn charge(&self, order: i64, card: &str, cents: i64) -> Result<()> {
        self.note(format!("charge {order}: {cents}"));
        drop(self.bank.lock().await);
        ensure!(card != "declined", JobError::permanent("declined"));
        Ok(())
    }

    async fn refund(&self, order: i64) -> Result<()> {
        self.note(format!("refund {order}"));
        Ok(())
    }

    async fn ship(&self, order: i64) -> Result<()> {
        let fewer = |failures: u32| failures.checked_sub(1);
        let fails = self.carrier_failures.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fewer);
        ensure!(fails.is_err(), "the carrier is down");
        self.note(format!("ship {order}"));
        Ok(())
    }

    async fn mail(&self, to: &str, text: &str) -> Result<()> {
        self.note(format!("{to}: {text}"));
        Ok(())
    }
}

/// A shop in which the tenant "acme" has five mugs.
struct Scene {
    shop: Shop,
    partners: Arc<Fake>,
    acme: Client,
    _folder: TempDir,
}

impl Scene {
    async fn new() -> Result<Self> {
        let (folder, partners) = (TempDir::new()?, Arc::new(Fake::default()));
        let database = folder.path().join("shop.db");
        let shop = Shop::open(Valir::in_memory(), &database, partners.clone()).await?;
        let acme = Client { app: shop.router(), tenant: "acme" };
        let scene = Self { shop, partners, acme, _folder: folder };
        scene.acme.stock("mug", 700, 5).await?;
        scene.work().await?;
        Ok(scene)
    }

    fn tenant(&self, tenant: &'static str) -> Client {
        Client { tenant, ..self.acme.clone() }
    }

    async fn work(&self) -> Result<Report> {
        Ok(soon(self.shop.worker().run_until_idle()).await?)
    }

    async fn status(&self, order: &Value) -> Result<Value> {
        Ok(get(&self.acme, &format!("/orders/{}", order["id"])).await?["status"].take())
    }
}

async fn get(client: &Client, path: &str) -> Result<Value> {
    Ok(client.call("GET", path, Value::Null).await?.1)
}

fn assert_serves(address: &str, path: &str) -> Result<()> {
    let (mut stream, mut response) = (TcpStream::connect(address)?, String::new());
    write!(stream, "GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n")?;
    stream.read_to_string(&mut response)?;
    assert!(response.starts_with("HTTP/1.0 200"), "{path}: {response}");
    Ok(())
}

const FULFILLED: [&str; 3] =
    ["charge 1: 1400", "ship 1", "ada@example.com: acme has shipped your order 1"];

#[tokio::test]
async fn an_order_is_charged_and_shipped_and_gets_a_receipt_from_its_tenant() -> Result<()> {
    let scene = Scene::new().await?;
    let (status, order) = scene.acme.order("mug", 2, "visa").await?;
    assert_eq!((status, &order["status"]), (StatusCode::CREATED, &json!("placed")));

    scene.work().await?;
    assert_eq!(scene.partners.calls(), FULFILLED);
    assert_eq!(scene.status(&order).await?, "shipped");
    assert_eq!(scene.acme.cancel(&order["id"]).await?.0, StatusCode::CONFLICT);
    Ok(())
}

#[tokio::test]
async fn an_order_that_rolls_back_leaves_no_job() -> Result<()> {
    let scene = Scene::new().await?;
    assert_eq!(scene.acme.order("mug", 6, "visa").await?.0, StatusCode::CONFLICT);
    let report = scene.work().await?;
    assert_eq!((report.succeeded, report.retried), (0, 0));
    assert_eq!(scene.acme.order("mug", 5, "visa").await?.0, StatusCode::CREATED);
    Ok(())
}

#[tokio::test]
async fn a_carrier_that_fails_does_not_make_the_bank_charge_twice() -> Result<()> {
    let scene = Scene::new().await?;
    scene.partners.carrier_failures.store(2, Ordering::Relaxed);
    scene.acme.order("mug", 2, "visa").await?;
    assert_eq!(scene.work().await?.retried, 2);
    assert_eq!(scene.partners.calls(), FULFILLED);
    Ok(())
}

#[tokio::test]
async fn a_declined_card_is_a_dead_letter_at_once_and_cancelling_restocks() -> Result<()> {
    let scene = Scene::new().await?;
    let (_, order) = scene.acme.order("mug", 5, "declined").await?;
    let report = scene.work().await?;
    assert_eq!((report.dead, report.retried), (1, 0));
    assert_eq!(get(&scene.acme, "/catalog").await?, json!([]));

    scene.acme.cancel(&order["id"]).await?;
    scene.work().await?;
    assert_eq!(get(&scene.acme, "/catalog").await?, json!([{ "sku": "mug", "cents": 700 }]));
    Ok(())
}

#[tokio::test]
async fn a_cancellation_waits_for_a_charge_under_way_and_refunds_it() -> Result<()> {
    let scene = Scene::new().await?;
    let (_, order) = scene.acme.order("mug", 2, "visa").await?;
    let bank = scene.partners.bank.lock().await;
    let cancel = async {
        eventually("the charge begins", async || !scene.partners.calls().is_empty()).await;
        // Polled in this order, so the request is in line for the lock before the bank answers.
        let answer = async { drop(bank) };
        tokio::join!(biased; scene.acme.cancel(&order["id"]), answer).0
    };
    let (cancelled, worked) = tokio::join!(cancel, scene.work());
    worked?;

    assert_eq!(cancelled?.0, StatusCode::NO_CONTENT);
    assert_eq!(scene.partners.calls(), ["charge 1: 1400", "refund 1"]);
    assert_eq!(scene.status(&order).await?, "cancelled");
    Ok(())
}

#[tokio::test]
async fn a_burst_of_changes_rebuilds_each_tenants_catalog_once() -> Result<()> {
    let scene = Scene::new().await?;
    let globex = scene.tenant("globex");
    for cents in 1..=10 {
        scene.acme.stock("mug", cents, 5).await?;
        globex.stock("kettle", 100 * cents, 5).await?;
    }
    assert_eq!(scene.work().await?.succeeded, 2);
    assert_eq!(get(&scene.acme, "/catalog").await?, json!([{ "sku": "mug", "cents": 10 }]));
    assert_eq!(get(&globex, "/catalog").await?, json!([{ "sku": "kettle", "cents": 1000 }]));
    Ok(())
}

#[tokio::test]
async fn a_tenant_reaches_nothing_of_anothers_and_a_request_needs_one() -> Result<()> {
    let scene = Scene::new().await?;
    let ((_, order), globex) = (scene.acme.order("mug", 1, "visa").await?, scene.tenant("globex"));
    assert_eq!(get(&globex, "/orders/1").await?["error"], "there is no such order");
    assert_eq!(globex.cancel(&order["id"]).await?.0, StatusCode::NOT_FOUND);
    assert_eq!(globex.order("mug", 1, "visa").await?.0, StatusCode::NOT_FOUND);
    assert_eq!(scene.tenant("").order("mug", 1, "visa").await?.0, StatusCode::BAD_REQUEST);
    assert_eq!(scene.acme.order("mug", 0, "visa").await?.0, StatusCode::UNPROCESSABLE_ENTITY);
    Ok(())
}

#[tokio::test]
async fn the_program_serves_works_and_stops_in_memory_and_on_redis() -> Result<()> {
    let redis = Server::start();
    for url in ["memory://", &redis.url()] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shop"));
        let mut shop = Process::start(command.args(["--port=0", "--traffic", "--url", url]));
        shop.says("mailed").await;

        let output = shop.output();
        let address = output.lines().find_map(|line| line.strip_prefix("The shop is at http://"));
        assert_serves(address.unwrap(), "/health/ready")?;
        assert_serves(address.unwrap(), "/jobs/overview")?;

        shop.signal(Signal::SIGTERM);
        assert!(shop.exited().await.success());
    }
    Ok(())
}
