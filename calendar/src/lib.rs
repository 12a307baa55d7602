//! The cron expressions of Valir. Depend on `valir`, not on this crate.
//!
//! It is a crate so that `#[job]` and `Valir::schedule` accept the same text, and refuse the rest
//! in the same words.

use croner::{
    Cron, CronError, CronPattern, JobType,
    parser::{CronParser, FixedTimeRule},
};
use jiff::{
    Timestamp, ZonedDateTime,
    tz::{AmbiguousOffset, TimeZone},
};

/// Each field's name, and what it takes. An expression of five lacks the first.
const FIELDS: [(&str, &str); 6] = [
    ("second", "0 to 59"),
    ("minute", "0 to 59"),
    ("hour", "0 to 23"),
    ("day of the month", "1 to 31, or L for the last"),
    ("month", "1 to 12, or JAN to DEC"),
    ("day of the week", "0 to 7, where both are Sunday, or SUN to SAT"),
];

/// A time zone.
#[derive(Debug, Clone)]
pub struct Zone(TimeZone);

impl Zone {
    /// The zone with this IANA name, in any case. The error is a sentence for the user.
    pub fn named(name: &str) -> Result<Self, String> {
        let known = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
        known.map(Self).ok_or_else(|| {
            format!("`timezone` {name:?} is unknown; use an IANA name such as \"Europe/Paris\"")
        })
    }
}

/// A cron expression that fires now and then.
#[derive(Debug, Clone)]
pub struct Expression(Cron);

impl Expression {
    /// The error is a sentence for the user, which names the field at fault.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::read(text).map_err(|mistake| format!("`cron` {text:?} {mistake}"))
    }

    /// The first tick after `second`. Both count from the Unix epoch.
    pub fn next_after(&self, second: i64, zone: &Zone) -> Option<i64> {
        let start = Timestamp::from_second(second).ok()?.to_zoned_datetime(zone.0.clone());
        let next = self.0.find_next_occurrence(&start, false).ok()?.timestamp();
        Some(self.end_of_gap(&start).map_or(next, |end| end.min(next)).as_second())
    }

    /// The next valid instant, if daylight saving skips the next time of day. croner drops that
    /// tick where the gap ends at midnight, before a day that the expression does not name.
    fn end_of_gap(&self, start: &ZonedDateTime) -> Option<Timestamp> {
        let on_the_wall = self.0.find_next_occurrence(&start.datetime(), false).ok()?;
        let time = start.time_zone().to_ambiguous_timestamp(on_the_wall);
        let is_skipped = matches!(time.offset(), AmbiguousOffset::Gap { .. });
        if !is_skipped || self.0.determine_job_type() != JobType::FixedTime {
            return None;
        }
        Some(start.time_zone().following(time.earlier().ok()?).next()?.timestamp())
    }

    fn read(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = text.split_whitespace().collect();
        let is_nickname = matches!(fields[..], [only] if only.starts_with('@'));
        if !is_nickname && !matches!(fields.len(), 5 | 6) {
            return Err(format!(
                "needs five fields (minute, hour, day of the month, month, day of the week), \
                 or six with the second first, and has {}",
                fields.len()
            ));
        }
        let mut cron = parse(text, FixedTimeRule::All).map_err(|_| blame(&fields))?;
        check_steps(&cron.pattern)?;
        // What fires in every hour names no time of day, and must not pause while one repeats.
        if (0..24).all(|hour| cron.pattern.hour_match(hour) == Ok(true)) {
            cron = parse(text, FixedTimeRule::SingleValue).map_err(|_| blame(&fields))?;
        }
        let expression = Self(cron);
        match expression.next_after(0, &Zone(TimeZone::UTC)) {
            Some(_) => Ok(expression),
            None => Err("can never fire: its day of the month is in none of its months".into()),
        }
    }
}

fn parse(text: &str, daylight_saving: FixedTimeRule) -> Result<Cron, CronError> {
    // Sloppy ranges are the likes of `0/15`, which people know from Quartz.
    CronParser::builder().sloppy_ranges(true).fixed_time_rule(daylight_saving).build().parse(text)
}

/// A step starts again with each hour, day or month, so the parser reads `*/90` minutes as hourly.
fn check_steps(pattern: &CronPattern) -> Result<(), String> {
    let CronPattern { seconds, minutes, hours, days, months, days_of_week, .. } = pattern;
    let cycles =
        [(seconds, 60), (minutes, 60), (hours, 24), (days, 31), (months, 12), (days_of_week, 7)];
    match FIELDS.iter().zip(cycles).find(|(_, (field, cycle))| field.step > *cycle) {
        Some(((name, _), (field, cycle))) => Err(format!(
            "has a step of {} in its {name}, which starts again after {cycle}; \
             for a longer interval, use `every`",
            field.step
        )),
        None => Ok(()),
    }
}

/// The parser does not say which field it refused, so each is tried alone.
fn blame(fields: &[&str]) -> String {
    if let [_] = fields {
        return "is none of @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually"
            .into();
    }
    let is_wrong = |&(place, field): &(usize, &&str)| {
        let mut alone = ["*"; FIELDS.len()];
        alone[place] = field;
        parse(&alone.join(" "), FixedTimeRule::All).is_err()
    };
    match (FIELDS.len() - fields.len()..).zip(fields).find(is_wrong) {
        Some((place, field)) => {
            let (name, values) = FIELDS[place];
            format!(
                "has {field:?} as its {name}, which takes {values}, \
                 alone or in forms such as `*`, `1,3`, `1-5` and `*/2`"
            )
        }
        None => "is not a cron expression".into(),
    }
}
