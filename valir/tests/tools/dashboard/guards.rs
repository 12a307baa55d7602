//! Who gets in, and which requests change anything. These go straight to the router.

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{Request, StatusCode},
    response::Response,
};
use tower::ServiceExt;
use valir::Access;

use crate::scene::{Scene, assert_says};

const PAUSE: &str = "/act?action=pause&target=mail";
const OWN: (&str, &str) = ("sec-fetch-site", "same-origin");

async fn send(router: &Router, method: &str, path: &str, headers: &[(&str, &str)]) -> Response {
    let request = Request::builder().method(method).uri(path).header("host", "jobs.test");
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    router.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap()
}

async fn text(response: Response) -> String {
    String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
}

#[tokio::test]
async fn every_path_needs_the_right_password_and_an_empty_one_is_never_right() {
    let scene = Scene::new().await;
    let router = scene.valir.dashboard().basic_auth("ada", "sésame").router();
    // "ada:sésame", "ada:sésam", "bob:sésame", and "ada:".
    let [right, wrong @ ..] =
        ["YWRhOnPDqXNhbWU=", "YWRhOnPDqXNhbQ==", "Ym9iOnPDqXNhbWU=", "YWRhOg=="]
            .map(|credentials| format!("Basic {credentials}"));
    for (method, path) in [("GET", "/"), ("GET", "/jobs"), ("GET", "/style.css"), ("POST", PAUSE)] {
        for given in
            wrong.iter().map(String::as_str).chain(["", "Basic !", "Bearer YWRhOnPDqXNhbWU="])
        {
            let response = send(&router, method, path, &[OWN, ("authorization", given)]).await;
            assert_eq!(response.status(), StatusCode::UNAUTHORIZED, "{path} {given}");
            assert!(response.headers().contains_key("www-authenticate"));
        }
    }
    assert!(!scene.stats("mail").await.paused);
    assert_eq!(
        send(&router, "GET", "/jobs", &[("authorization", &right)]).await.status(),
        StatusCode::OK
    );

    let unset = scene.valir.dashboard().basic_auth("ada", "").router();
    let response = send(&unset, "GET", "/jobs", &[("authorization", &wrong[2])]).await;
    assert_eq!(response.status(), StatusCode::FORBIDDEN);
}

#[tokio::test]
async fn the_path_that_it_is_nested_at_leads_to_the_overview_with_or_without_a_slash() {
    let dashboard = valir::Valir::in_memory().dashboard().unprotected();
    let app = Router::new().nest_service("/ops/jobs", dashboard.router());
    for (path, link) in [("/ops/jobs", "./jobs/overview"), ("/ops/jobs/", "./overview")] {
        assert_eq!(send(&app, "GET", path, &[]).await.headers()["location"], link);
    }
    assert_eq!(send(&app, "GET", "/ops/jobs/overview", &[]).await.status(), StatusCode::OK);
}

#[tokio::test]
async fn a_hook_grants_nothing_or_looking_or_everything_and_read_only_overrules_it() {
    let scene = Scene::new().await;
    let dashboard = || {
        scene.valir.dashboard().authorize(|request| match request.headers["role"].as_bytes() {
            b"admin" => Access::Full,
            b"support" => Access::ReadOnly,
            _ => Access::Denied,
        })
    };
    let (usual, read_only) = (dashboard().router(), dashboard().read_only().router());
    for (router, role, looking, changing) in [
        (&usual, "guest", 403, 403),
        (&usual, "support", 200, 403),
        (&read_only, "admin", 200, 403),
        (&usual, "admin", 200, 303),
    ] {
        let headers = [OWN, ("role", role)];
        assert_eq!(send(router, "GET", "/queues", &headers).await.status(), looking);
        assert_eq!(send(router, "POST", PAUSE, &headers).await.status(), changing);
        assert_eq!(scene.stats("mail").await.paused, changing == 303);
    }
}

#[tokio::test]
async fn only_a_post_from_the_dashboard_s_own_origin_changes_anything() {
    let scene = Scene::new().await;
    let router = scene.valir.dashboard().unprotected().router();
    for (method, headers, status) in [
        ("GET", &[OWN][..], 405),
        ("POST", &[], 403),
        ("POST", &[("sec-fetch-site", "cross-site"), ("origin", "http://jobs.test")], 403),
        ("POST", &[("sec-fetch-site", "same-site")], 403),
        ("POST", &[("origin", "http://other.test")], 403),
        ("POST", &[("origin", "http://jobs.test:81")], 403),
        ("POST", &[("origin", "null")], 403),
        ("POST", &[("origin", "http://jobs.test")], 303),
    ] {
        assert_eq!(send(&router, method, PAUSE, headers).await.status(), status, "{headers:?}");
        assert_eq!(scene.stats("mail").await.paused, status == 303);
    }
    for back in ["//other.test", "https://other.test/jobs", "../up"] {
        let response = send(&router, "POST", &format!("{PAUSE}&back={back}"), &[OWN]).await;
        assert_eq!(response.headers()["location"], "overview?did=pause&changed=1");
    }
}

#[tokio::test]
async fn pages_carry_a_strict_policy_and_bad_links_get_a_page_that_says_why() {
    let scene = Scene::new().await;
    let router = scene.valir.dashboard().unprotected().router();
    for (path, status, words) in [
        ("/overview", 200, "History"),
        ("/jobs?state=failed", 400, "is not a state"),
        ("/jobs?from=AAAA", 400, "start from the first"),
        ("/jobs?cause=7", 400, "16 hexadecimal digits"),
        ("/job?id=7", 400, "is not a job id"),
        ("/job", 400, "names no job"),
        ("/job?id=ffffffffffffffffffffffffffffffff", 404, "This job is gone"),
        ("/confirm?action=explode&target=mail", 400, "There is no action"),
        ("/confirm?action=delete", 400, "Nothing is selected"),
    ] {
        let response = send(&router, "GET", path, &[]).await;
        assert_eq!(response.status(), status, "{path}");
        let policy = response.headers()["content-security-policy"].to_str().unwrap().to_owned();
        assert_says(
            &policy,
            &["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"],
        );
        assert!(!policy.contains("unsafe"));
        assert_says(&text(response).await, &[words]);
    }
}

#[tokio::test]
async fn long_work_shows_its_progress_and_stops_when_its_page_is_closed() {
    let scene = Scene::new().await;
    scene.ready("mail", 100_000).await;
    let router = scene.valir.dashboard().unprotected().router();
    let purge =
        async || send(&router, "POST", "/act?action=purge&target=mail&back=queues", &[OWN]).await;

    drop(purge().await);
    let left = scene.stats("mail").await.ready;
    assert!(0 < left && left < 100_000);
    let page = text(purge().await).await;
    assert!(page.matches("<progress").count() > 1);
    assert_says(&page, &[&format!("changed={left}"), "</html>"]);
    assert_eq!(scene.stats("mail").await.ready, 0);
}
