//! A call that needs a feature which is off names that feature. `.ci/features` runs this by itself,
//! since beside any other package's tests `valir` has every feature.

use std::net::TcpListener;

use valir::Valir;

#[test]
fn a_url_names_the_feature_that_it_needs() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    for (url, feature) in [
        (format!("rediss://{address}"), "`tls`"),
        (format!("redis+sentinel://{address}/primary"), "`sentinel`"),
        (format!("redis+cluster://{address}"), "`cluster`"),
    ] {
        let error = Valir::builder().connect_lazy(url).unwrap_err().to_string();
        assert!(error.contains(feature) && error.contains("feature"), "{error}");
    }
}

#[valir::job]
async fn report() {}

#[tokio::test]
async fn a_cron_expression_names_its_feature() {
    let schedule = Valir::in_memory().schedule("report").cron("@daily").job(Report);
    assert!(schedule.await.unwrap_err().to_string().contains("the feature `cron`"));
}
