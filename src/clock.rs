//! The one place that reads the time of day.

use dalsegno_core::Time;

pub fn now() -> Time {
    Time(jiff::Timestamp::now().as_millisecond())
}
