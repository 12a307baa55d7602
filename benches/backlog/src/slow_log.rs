//! How long Redis spends in one script, by its own clock. That includes any time for which the
//! system took its core away.

use std::{fmt, time::Duration};

use anyhow::Result;
use redis::Value;
use valir_tests::Server;

const LOGGED_FROM: Duration = Duration::from_millis(2);
const TARGET: Duration = Duration::from_millis(10);

pub struct SlowLog<'a>(&'a Server);

pub struct Longest {
    /// The time and the script, longest first.
    logged: Vec<(Duration, String)>,
    calls: u64,
}

impl<'a> SlowLog<'a> {
    pub fn start(server: &'a Server) -> Self {
        let threshold = LOGGED_FROM.as_micros().to_string();
        server.call::<()>(&["CONFIG", "SET", "slowlog-log-slower-than", &threshold]);
        server.call::<()>(&["CONFIG", "RESETSTAT"]);
        server.call::<()>(&["SLOWLOG", "RESET"]);
        Self(server)
    }

    pub fn finish(self) -> Result<Longest> {
        let mut logged = Vec::new();
        for entry in self.0.call::<Vec<Vec<Value>>>(&["SLOWLOG", "GET", "-1"]) {
            let time = Duration::from_micros(redis::from_redis_value_ref(&entry[2])?);
            let command: Vec<Vec<u8>> = redis::from_redis_value_ref(&entry[3])?;
            if command[0] == b"FCALL" {
                // It is called `valir_<hash>_<script>`.
                let function = String::from_utf8_lossy(&command[1]);
                logged.push((time, function.splitn(3, '_').last().unwrap_or_default().into()));
            }
        }
        logged.sort_by(|a, b| b.cmp(a));
        let stats: String = self.0.call(&["INFO", "commandstats"]);
        let calls = stats.lines().find_map(|line| line.strip_prefix("cmdstat_fcall:calls="));
        let calls = calls.and_then(|rest| rest.split(',').next()?.parse().ok()).unwrap_or(0);
        Ok(Longest { logged, calls })
    }
}

impl fmt::Display for Longest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls = self.calls;
        let Some((longest, script)) = self.logged.first() else {
            return write!(f, "all {calls} under {LOGGED_FROM:?}");
        };
        let over = |limit| self.logged.iter().filter(|(time, _)| *time > limit).count();
        let (half, whole) = (over(TARGET / 2), over(TARGET));
        write!(f, "{longest:.1?}, `{script}`; of {calls}, {half} over 5 ms and {whole} over 10")
    }
}
