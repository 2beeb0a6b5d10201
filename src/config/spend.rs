//! A `[[spend_limits]]` table.

use dalsegno_core::{TaskSpec, check_name};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Tenants, check_range};

/// What each of `tenants` may spend in a period, in all or on one agent, and together or for each user.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpendLimit {
    #[serde(default = "Tenants::all")]
    pub tenants: Tenants,
    pub agent: Option<String>,
    #[serde(default)]
    pub per_user: bool,
    pub period: Period,
    pub cost: Option<f64>,
    pub tokens: Option<u64>,
}

/// By the calendar, in UTC.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    Month,
}

impl Period {
    pub fn first_day(self, today: Date) -> Date {
        match self {
            Self::Day => today,
            Self::Month => today.first_of_month(),
        }
    }
}

impl SpendLimit {
    pub(super) fn daily_per_user(tokens: u64, cost: Option<f64>) -> Self {
        Self { tenants: Tenants::all(), agent: None, per_user: true, period: Period::Day, cost, tokens: Some(tokens) }
    }

    pub fn covers(&self, tenant: &str, spec: &TaskSpec) -> bool {
        self.tenants.include(tenant)
            && self.agent.as_ref().is_none_or(|limited| *limited == spec.agent)
            && (!self.per_user || spec.user.is_some())
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if self.cost.is_none() && self.tokens.is_none() {
            return Err("give `cost`, `tokens` or both".into());
        }
        self.agent.iter().try_for_each(|agent| check_name(agent))?;
        check_range("cost", self.cost.unwrap_or_default(), 0.0, 1e9)
    }
}
