//! A cron expression, in UTC.

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Schedule(Cron);

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(expression: String) -> Result<Self, String> {
        let parsed = expression.parse().map_err(|error| format!("not a cron expression such as 0 3 * * *: {error}"));
        let schedule = Self(parsed?);
        schedule.next_after(Timestamp::now()).ok_or("the time of this cron expression never comes")?;
        Ok(schedule)
    }
}

impl Schedule {
    /// In whole seconds, so that all replicas name the same moment.
    pub fn next_after(&self, moment: Timestamp) -> Option<Timestamp> {
        let moment = Timestamp::from_second(moment.as_second()).ok()?.to_zoned_datetime(TimeZone::UTC);
        self.0.find_next_occurrence(&moment, false).ok().map(|next| next.timestamp())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_fields_start_with_minutes_and_six_with_seconds() {
        let next = |expression: &str| {
            let schedule = Schedule::try_from(expression.to_owned())?;
            Ok::<_, String>(schedule.next_after("2026-03-01T03:00:00.5Z".parse().unwrap()).unwrap().to_string())
        };
        assert_eq!(next("0 3 * * *").unwrap(), "2026-03-02T03:00:00Z");
        assert_eq!(next("*/5 * * * * *").unwrap(), "2026-03-01T03:00:05Z");
        assert_eq!(next("@hourly").unwrap(), "2026-03-01T04:00:00Z");
        assert!(next("daily").unwrap_err().contains("not a cron expression"));
        assert!(next("0 0 30 2 *").is_err());
    }
}
