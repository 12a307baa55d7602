//! Cron expressions as people write them, their mistakes, and daylight saving.

use std::time::{Duration, SystemTime};

use valir::{Error, Missed};
use valir_tests::{Store, on_both_backends};

use crate::clock::{Clock, HOUR, ringing};

on_both_backends!(
    half_past_two_runs_once_on_each_day_across_both_clock_changes,
    what_fires_every_hour_keeps_its_pace_across_both_clock_changes,
);

/// Midnight in UTC before each of Paris's clock changes of 2025, which are at 01:00 UTC.
const MARCH_30: u64 = 1_743_292_800;
const OCTOBER_26: u64 = 1_761_436_800;

fn time(second: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(second)
}

/// The first ticks from a start in the past, in minutes from `midnight`.
async fn replay(store: &Store, cron: &str, midnight: u64, early: u32, count: usize) -> Vec<i64> {
    let clock = Clock::new(store).await;
    let bell = clock.bell().cron(cron).timezone("Europe/Paris").missed(Missed::All);
    bell.starting_at(time(midnight) - early * HOUR).await.unwrap();
    let worker = clock.start().await;
    let runs = clock.runs.reach(count).await;
    clock.valir.unschedule("bell").await.unwrap();
    worker.stop().await.unwrap();
    let second = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    runs[..count]
        .iter()
        .map(|run| (second(run.tick).cast_signed() - midnight.cast_signed()) / 60)
        .collect()
}

async fn half_past_two_runs_once_on_each_day_across_both_clock_changes(store: &Store) {
    const DAY: i64 = 24 * 60;
    // A list or a step changes nothing about a time of day.
    for cron in ["30 2 * * *", "30 2-3/2 * * *"] {
        // 02:30 does not exist, and 03:00 is the next valid instant.
        assert_eq!(replay(store, cron, MARCH_30, 24, 3).await, [90 - DAY, 60, DAY + 30]);
        // 02:30 comes twice.
        assert_eq!(replay(store, cron, OCTOBER_26, 24, 3).await, [30 - DAY, 30, DAY + 90]);
    }
    assert_eq!(replay(store, "*/20 2 * * *", MARCH_30, 0, 2).await, [60, DAY]);
    assert_eq!(replay(store, "*/30 2 * * *", OCTOBER_26, 0, 3).await, [0, 30, DAY + 60]);
}

async fn what_fires_every_hour_keeps_its_pace_across_both_clock_changes(store: &Store) {
    for midnight in [MARCH_30, OCTOBER_26] {
        assert_eq!(replay(store, "30 * * * *", midnight, 1, 4).await, [-30, 30, 90, 150]);
    }
}

#[tokio::test]
async fn expressions_are_read_as_people_write_them() {
    // 00:00:01 UTC on Wednesday, 1 January 2025.
    const START: u64 = 1_735_689_601;
    const DAY: u64 = 86_400;
    let clock = Clock::new(&Store::Memory).await;
    for (cron, zone, after_midnight) in [
        ("0 3 * * *", "UTC", 3 * 3600),
        ("  0   3 * * * ", "utc", 3 * 3600),
        ("15 0 3 * * *", "UTC", 3 * 3600 + 15),
        ("0 9 * * MON", "Asia/Tokyo", 5 * DAY),
        ("0 0 * * mon-fri", "UTC", DAY),
        ("0 0 * * 0", "UTC", 4 * DAY),
        ("0 0 * * 7", "UTC", 4 * DAY),
        ("0 0 * * Sat-Sun", "UTC", 3 * DAY),
        ("0 0 1 Feb *", "UTC", 31 * DAY),
        ("0 0 L * ?", "UTC", 30 * DAY),
        ("0 0 * * FRI#2", "UTC", 9 * DAY),
        ("0 0 20 * FRI", "UTC", 2 * DAY),
        ("0 0 29 2 *", "UTC", (3 * 365 + 59) * DAY),
        ("*/15 * * * *", "UTC", 900),
        ("5/15 * * * *", "UTC", 300),
        ("*/60 */24 * * *", "UTC", DAY),
        // On Saturday, 29 March, Nuuk's clocks went from 23:00 to Sunday, at 01:00 UTC.
        ("30 23 29 3 *", "America/Nuuk", 88 * DAY + 3600),
        ("@daily", "America/New_York", 5 * 3600),
        ("@Hourly", "Asia/Kolkata", 1800),
    ] {
        clock.bell().cron(cron).timezone(zone).starting_at(time(START)).await.unwrap();
        assert_eq!(clock.info().await.next_tick, Some(time(START - 1 + after_midnight)), "{cron}");
    }
}

#[tokio::test]
async fn a_mistake_is_an_error_that_names_the_field_and_nothing_is_stored() {
    let clock = Clock::new(&Store::Memory).await;
    let (valir, cron) = (&clock.valir, |text: &str| clock.bell().cron(text));
    for (schedule, expected) in [
        (cron("60 * * * *"), r#""60" as its minute"#),
        (cron("60 * * * * *"), r#""60" as its second"#),
        (cron("0 24 * * *"), r#""24" as its hour"#),
        (cron("0 0 0 * *"), r#""0" as its day of the month"#),
        (cron("0 0 * 13 *"), r#""13" as its month"#),
        (cron("0 0 * * funday"), r#""funday" as its day of the week"#),
        (cron("*/0 * * * *"), r#""*/0" as its minute"#),
        (cron("*/90 * * * *"), "a step of 90 in its minute"),
        (cron("0 */48 * * *"), "a step of 48 in its hour"),
        (cron("é * * * *"), r#""é" as its minute"#),
        (cron("0 0 30 2 *"), "can never fire: its day of the month"),
        (cron(""), "needs five fields"),
        (cron("0 0 0 * * * 2030"), "and has 7"),
        (cron("@reboot"), "is none of @hourly"),
        (cron("@daily").timezone("Mars/Olympus"), r#"`timezone` "Mars/Olympus" is unknown"#),
        (cron("@daily").timezone("Etc/Unknown"), "`timezone`"),
        (cron("@daily").every(HOUR), "both `cron` and `every`"),
        (clock.bell().every(Duration::ZERO), "`every` must be at least"),
        (clock.bell().every(HOUR).timezone("UTC"), "`timezone`"),
        (clock.bell(), "needs `cron` or `every`"),
        (valir.schedule("bell").every(HOUR), "needs a `job`"),
        (valir.schedule("").every(HOUR).job(ringing("")), "name is empty"),
    ] {
        let error = schedule.await.unwrap_err();
        assert!(matches!(&error, Error::Invalid(text) if text.contains(expected)), "{error}");
    }
    assert_eq!(valir.schedules(None).await.unwrap(), []);
}
