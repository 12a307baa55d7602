//! `dashboard`.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{StatusCode, header, uri::Authority},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use serde_json::json;
use tokio::net::TcpListener;

use super::{Exit, Outcome, arguments::Serving, terminal::Terminal};
use crate::client::Valir;

/// Not an option, since every user of a machine can read those.
const PASSWORD: &str = "VALIR_DASHBOARD_PASSWORD";

pub(super) async fn serve(valir: Valir, out: &Terminal, options: Serving) -> Outcome {
    let Serving { listen, user, allow_host, read_only, redact } = options;
    let mut dashboard = match std::env::var(PASSWORD) {
        Ok(password) if !password.is_empty() => valir.dashboard().basic_auth(user, password),
        Err(std::env::VarError::NotPresent) if listen.ip().is_loopback() => {
            valir.dashboard().unprotected()
        }
        Err(std::env::VarError::NotPresent) => {
            let why = format!(
                "other machines can reach {listen}, so it needs a password; set {PASSWORD}"
            );
            return Err(Exit::BadInput(why));
        }
        _ => return Err(Exit::BadInput(format!("{PASSWORD} is empty, or is not UTF-8"))),
    };
    if read_only {
        dashboard = dashboard.read_only();
    }
    if !redact.is_empty() {
        dashboard = dashboard.redact(move |_, field| redact.iter().any(|hidden| hidden == field));
    }
    let app =
        dashboard.router().layer(middleware::from_fn_with_state(allow_host.into(), check_host));

    let cannot = |error| {
        Exit::BadInput(format!("cannot listen on {listen}: {error}; `--listen` names another"))
    };
    let listener = TcpListener::bind(listen).await.map_err(cannot)?;
    let url = format!("http://{}/", listener.local_addr()?);
    out.answer(&json!({ "url": url }), &format!("The dashboard is at {url}"))?;
    Ok(axum::serve(listener, app).await?)
}

/// Any site can point a name of its own at this address, and its scripts would then count as the
/// dashboard's. It cannot do that with an address, or with `localhost`.
async fn check_host(
    State(allowed): State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(header::HOST);
    let is_known = |authority: Authority| {
        let host = authority.host();
        let mut names = allowed.iter().map(String::as_str).chain(["localhost"]);
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || names.any(|it| it.eq_ignore_ascii_case(host))
    };
    if header.and_then(|host| Authority::try_from(host.as_bytes()).ok()).is_some_and(is_known) {
        return next.run(request).await;
    }
    let why = "The dashboard does not answer to this host name. `--allow-host NAME` adds one.";
    (StatusCode::MISDIRECTED_REQUEST, why).into_response()
}
