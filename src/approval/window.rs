//! The times at which a policy lets applies start.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::{SignedDuration, Timestamp};
use jiff1::tz::TimeZone;

use crate::api::apply_policy;
use crate::value::text::{mention, printable};

/// It opens by the wall clock of its zone, and stays open for so much elapsed time.
pub struct Window {
    schedule: Cron,
    duration: SignedDuration,
    zone: TimeZone,
}

impl Window {
    pub fn new(spec: &apply_policy::Window) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        // As in Vixie cron, a time that a change of the clocks skips or repeats comes once.
        let schedule = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(&spec.schedule);
        let zone = spec.time_zone.as_deref().unwrap_or("UTC");
        let window = Self {
            schedule: schedule.map_err(|error| {
                format!(
                    "the schedule {} is invalid: {}",
                    mention(&spec.schedule),
                    printable(&error.to_string())
                )
            })?,
            duration: std::time::Duration::from(spec.duration).try_into().unwrap_or(SignedDuration::MAX),
            zone: TimeZone::get(zone).map_err(|_| format!("there is no time zone {}", mention(zone)))?,
        };
        match window.opens_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(window),
            None => Err(format!("no day fits the schedule {}", mention(&spec.schedule))),
        }
    }

    fn local(&self, time: Timestamp) -> Option<jiff1::ZonedDateTime> {
        Some(jiff1::Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone()))
    }

    /// When it closes, if it is open at `time`.
    pub fn closes(&self, time: Timestamp) -> Option<Timestamp> {
        let opened = self.schedule.find_previous_occurrence(&self.local(time)?, true).ok()?;
        let opened = Timestamp::from_second(opened.timestamp().as_second()).ok()?;
        Some(opened.checked_add(self.duration).unwrap_or(Timestamp::MAX)).filter(|end| time < *end)
    }

    pub fn opens_after(&self, time: Timestamp) -> Option<Timestamp> {
        let next = self.schedule.find_next_occurrence(&self.local(time)?, false).ok()?;
        Timestamp::from_second(next.timestamp().as_second()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(schedule: &str, duration: &str) -> Result<Window, String> {
        let time_zone = Some("Europe/Berlin".to_owned());
        Window::new(&apply_policy::Window {
            schedule: schedule.to_owned(),
            duration: duration.parse().unwrap(),
            time_zone,
        })
    }

    fn at(text: &str) -> Timestamp {
        format!("2027-{text}:00Z").parse().unwrap()
    }

    /// Berlin's clocks go forward on 28 March 2027, and back on 31 October, both at 01:00 UTC.
    #[test]
    fn a_window_follows_the_clocks_of_its_zone() {
        for (schedule, duration, after, opens, closes) in [
            ("0 8 * * MON-THU", "9h", "03-24T20:00", "03-25T07:00", "03-25T16:00"),
            ("0 8 * * MON-THU", "9h", "03-25T16:00", "03-29T06:00", "03-29T15:00"),
            ("0 8 * * MON-THU", "9h", "10-29T12:00", "11-01T07:00", "11-01T16:00"),
            ("30 2 * * *", "1h", "03-27T12:00", "03-28T01:00", "03-28T02:00"),
            ("30 2 * * *", "20m", "10-30T12:00", "10-31T00:30", "10-31T00:50"),
            ("30 2 * * *", "20m", "10-31T00:50", "11-01T01:30", "11-01T01:50"),
            ("0 0 * * SUN", "6h", "10-30T12:00", "10-30T22:00", "10-31T04:00"),
        ] {
            let window = window(schedule, duration).unwrap();
            let second = SignedDuration::from_secs(1);
            assert_eq!(window.opens_after(at(after)), Some(at(opens)), "{schedule} after {after}");
            let around = [at(opens) - second, at(opens), at(closes) - second, at(closes)];
            assert_eq!(around.map(|it| window.closes(it)), [None, Some(at(closes)), Some(at(closes)), None]);
        }
        assert_eq!(window("30 2 * * *", "20m").unwrap().closes(at("10-31T01:40")), None);
    }

    #[test]
    fn a_schedule_has_five_fields() {
        for schedule in ["0 0 8 * * MON", "0 8 * *", "0 25 * * *"] {
            assert!(window(schedule, "1h").is_err(), "{schedule}");
        }
    }
}
