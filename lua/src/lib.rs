//! The Redis scripts of Valir. Depend on `valir`, not on this crate.
//!
//! Each file of `scripts/` is one transition, and the files of `include/` are what they share.
//! Together they are one Redis function library, because Redis builds a library's closures once,
//! and a script's on every call, which takes longer than the work itself. Where a library cannot
//! be loaded, the same text runs as a script.
//!
//! An include shares what it defines at its top level without `local`, and keeps the rest to
//! itself. Lua allows a function 200 locals, which the shared names must stay below.

use std::fmt::Write as _;

/// One entry point of the library.
#[derive(Debug, Clone, Copy)]
pub struct Script {
    /// The name of its file in `scripts/`.
    pub name: &'static str,
    flag: Option<&'static str>,
    text: &'static str,
}

macro_rules! includes {
    ($($name:literal)*) => {
        &[$(include_str!(concat!("../include/", $name, ".lua"))),*]
    };
}

/// All of its names are shared.
const PRELUDE: &str = include_str!("../include/prelude.lua");

/// Each may use the shared names of those before it.
const INCLUDES: &[&str] = includes! {
    "lane" "writes" "meta" "buckets" "records" "waiting" "windows" "gates" "rates" "once"
    "withdraw" "members" "admit" "store" "templates" "groups" "schedules"
    "causes" "endings" "leases" "locate" "retract" "pop" "settle" "upkeep" "claim" "cache"
};

macro_rules! scripts {
    ($($constant:ident = $name:literal, $flag:expr;)*) => {
        $(
            #[doc = concat!("`scripts/", $name, ".lua`")]
            pub const $constant: Script = Script {
                name: $name,
                flag: $flag,
                text: include_str!(concat!("../scripts/", $name, ".lua")),
            };
        )*

        const ALL: &[Script] = &[$($constant),*];
    };
}

/// Refuses to start when Redis is full. That is right for enqueueing alone: workers must drain.
const GROWS: Option<&str> = None;
const WRITES: Option<&str> = Some("allow-oom");
const READS: Option<&str> = Some("no-writes");

scripts! {
    ENQUEUE = "enqueue", GROWS;
    EXCHANGE = "exchange", WRITES;
    RENEW = "renew", WRITES;
    CHECKPOINT = "checkpoint", WRITES;
    AMEND = "amend", WRITES;
    PURGE = "purge", WRITES;
    END_PURGE = "end_purge", WRITES;
    FLOW = "flow", WRITES;
    DECLARE = "declare", WRITES;
    TAKE_PENDING = "take_pending", WRITES;
    SWEEP_PENDING = "sweep_pending", WRITES;
    TOPIC = "topic", WRITES;
    BROADCAST = "broadcast", WRITES;
    PARTITIONS = "partitions", WRITES;
    POKE = "poke", WRITES;
    LOOK_UP = "look_up", READS;
    ENDING = "ending", READS;
    STATS = "stats", READS;
    DEAD = "dead", READS;
    WORKERS = "workers", READS;
    OUTLINE = "outline", READS;
    PROBE = "probe", GROWS;

    TURN = "turn", WRITES;
    RELAY = "relay", GROWS;
    SCHEDULE = "schedule", GROWS;
    UNSCHEDULE = "unschedule", WRITES;
    PLAN = "plan", WRITES;
    SCHEDULES = "schedules", READS;
    FILL_GROUP = "fill_group", GROWS;
    CANCEL_GROUP = "cancel_group", WRITES;
    GROUPS = "groups", READS;
    SCAN = "scan", READS;
    QUEUES = "queues", READS;
    WHEREABOUTS = "whereabouts", READS;
    HISTORY = "history", READS;
    RECORD_HISTORY = "record_history", WRITES;
    SERVER_INFO = "server_info", READS;

    LOCK = "lock", WRITES;
    LIMIT = "limit", WRITES;
    CACHE_READ = "cache_read", WRITES;
    CACHE_WRITE = "cache_write", GROWS;
    CACHE_DROP = "cache_drop", WRITES;
    CACHE_SWEEP = "cache_sweep", WRITES;
}

/// For `FUNCTION LOAD`. Its functions are called `<name>_<script>`.
pub fn library(name: &str) -> String {
    // Lua's own globals cannot be used while a library loads, so it is built by the first call.
    let mut text =
        format!("#!lua name={name}\nlocal function build()\n{}local scripts = {{}}\n", shared());
    for Script { name, text: body, .. } in ALL {
        let _infallible = write!(text, "function scripts.{name}()\n{body}end\n");
    }
    text.push_str(
        "return function(script, keys, values) begin(keys, values) return scripts[script]() end\n\
         end\n\
         local run\n",
    );
    for Script { name: script, flag, .. } in ALL {
        let flag = flag.map(|flag| format!("'{flag}'")).unwrap_or_default();
        let _infallible = writeln!(
            text,
            "redis.register_function {{ function_name = '{name}_{script}', flags = {{ {flag} }},\n  \
             callback = function(keys, values) run = run or build() return run('{script}', keys, values) end }}"
        );
    }
    text
}

impl Script {
    /// Whether it stores new data, so that a full Redis refuses it.
    pub fn grows(&self) -> bool {
        self.flag == GROWS
    }

    /// For `SCRIPT LOAD`.
    pub fn standalone(&self) -> String {
        let flags = self.flag.map(|flag| format!(" flags={flag}")).unwrap_or_default();
        let (shared, text) = (shared(), self.text);
        format!("#!lua{flags}\n{shared}begin(KEYS, ARGV)\nreturn (function()\n{text}end)()\n")
    }
}

/// The includes, each in a block of its own after a declaration of the names that it shares.
fn shared() -> String {
    let mut text = PRELUDE.to_owned();
    for include in INCLUDES {
        for names in include.lines().filter_map(shared_names) {
            let _infallible = writeln!(text, "local {names}");
        }
        let _infallible = write!(text, "do\n{include}end\n");
    }
    text
}

/// The names in `function name(…)` or `NAME, OTHER = …`.
fn shared_names(line: &str) -> Option<&str> {
    let (names, _) = match line.strip_prefix("function ") {
        Some(signature) => signature.split_once('(')?,
        None => line.split_once(" =")?,
    };
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    names.split(", ").all(is_name).then_some(names)
}
