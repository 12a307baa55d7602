//! The Redis scripts of Valir, each assembled from its file in `scripts/` and the files of
//! `include/` that it uses. Depend on `valir`, not on this crate.

/// A script, ready for `SCRIPT LOAD`.
#[derive(Debug, Clone, Copy)]
pub struct Source {
    /// The name of its file in `scripts/`.
    pub name: &'static str,
    /// Its whole text.
    pub text: &'static str,
}

macro_rules! scripts {
    ($($constant:ident = $name:literal, $flags:literal, [$($include:literal)*];)*) => {
        $(
            #[doc = concat!("`scripts/", $name, ".lua`")]
            pub const $constant: Source = Source {
                name: $name,
                text: concat!(
                    "#!lua", $flags, "\n",
                    include_str!("../include/prelude.lua"),
                    $(include_str!(concat!("../include/", $include, ".lua")),)*
                    include_str!(concat!("../scripts/", $name, ".lua")),
                ),
            };
        )*

        /// Every script.
        pub const ALL: &[Source] = &[$($constant),*];
    };
}

// With no flag, a script refuses to start when Redis is full. That is right for enqueueing alone:
// workers must still drain.
scripts! {
    ENQUEUE = "enqueue", "",
        ["lane" "writes" "meta" "records" "waiting" "gates" "admit"];
    EXCHANGE = "exchange", " flags=allow-oom",
        ["lane" "writes" "meta" "records" "waiting" "gates" "admit" "endings" "leases" "pop" "settle" "upkeep" "claim"];
    RENEW = "renew", " flags=allow-oom",
        ["writes" "meta" "records" "leases"];
    CHECKPOINT = "checkpoint", " flags=allow-oom",
        ["lane" "writes" "meta" "records" "leases"];
    AMEND = "amend", " flags=allow-oom",
        ["lane" "writes" "meta" "records" "waiting" "gates" "endings" "leases" "locate" "withdraw"];
    PURGE = "purge", " flags=allow-oom",
        ["lane" "writes" "meta" "records" "waiting" "gates" "endings" "pop" "withdraw"];
    FLOW = "flow", " flags=allow-oom",
        ["lane" "writes" "meta" "waiting"];
    DECLARE = "declare", " flags=allow-oom",
        ["writes" "meta"];
    POKE = "poke", " flags=allow-oom",
        [];
    LOOK_UP = "look_up", " flags=no-writes",
        ["writes" "meta" "records" "waiting" "gates" "leases" "locate"];
    ENDING = "ending", " flags=no-writes",
        ["writes" "meta" "records"];
    STATS = "stats", " flags=no-writes",
        ["writes" "meta" "records" "waiting" "gates" "leases"];
    DEAD = "dead", " flags=no-writes",
        ["writes" "meta" "records"];
}
