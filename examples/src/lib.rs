//! The programs are in `bin/`. This library only makes doctests of the README and the manual.

macro_rules! pages {
    ($($module:ident = $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $module {}
    )*};
}

pages! {
    readme = "README.md",
    axum = "docs/axum.md",
    cache = "docs/cache.md",
    chains = "docs/chains.md",
    codecs = "docs/codecs.md",
    connections = "docs/connections.md",
    context = "docs/context.md",
    dashboard = "docs/dashboard.md",
    debounce = "docs/debounce.md",
    events = "docs/events.md",
    from_apalis = "docs/from-apalis.md",
    from_sidekiq_or_bullmq = "docs/from-sidekiq-or-bullmq.md",
    groups = "docs/groups.md",
    inspection = "docs/inspection.md",
    jobs = "docs/jobs.md",
    keys = "docs/keys.md",
    limits = "docs/limits.md",
    locks = "docs/locks.md",
    operations = "docs/operations.md",
    outbox = "docs/outbox.md",
    rate_limits = "docs/rate-limits.md",
    resilience = "docs/resilience.md",
    schedules = "docs/schedules.md",
    testing = "docs/testing.md",
    workers = "docs/workers.md",
}
