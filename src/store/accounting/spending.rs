//! Spend limits that hold under concurrency: each model call first sets aside the most that it can cost.
//!
//! The append that counts a call's real cost also drops its reservation, so every call is in exactly
//! one of the two sums at any moment.

use jiff::civil::Date;

use crate::store::{Lease, Result, Store, TenantStore, on_db};

/// One statement, so that both sums are of one moment. A dead worker's reservation is void.
macro_rules! spent_and_held {
    ($tokens:literal, $rows:literal) => {
        concat!(
            "SELECT * FROM (
                 SELECT CAST(coalesce(sum(", $tokens, "), 0) AS BIGINT) AS a, CAST(coalesce(sum(cost_micros), 0) AS BIGINT) AS b
                 FROM ", $rows, " tenant = $1 AND agent = coalesce($2, agent) AND day >= $3
             ) AS spent, (
                 SELECT CAST(coalesce(sum(tokens), 0) AS BIGINT) AS c, CAST(coalesce(sum(cost_micros), 0) AS BIGINT) AS d
                 FROM reservations r WHERE tenant = $1 AND task_id <> $4 AND EXISTS (
                     SELECT 1 FROM tasks t WHERE id = task_id AND t.epoch = r.epoch AND status || '' = 'running'
                     AND agent = coalesce($2, agent) AND ($5 IS NULL OR end_user || '' = $5))
             ) AS held"
        )
    };
}

const OF_ALL_USERS: &str = spent_and_held!("tokens", "spending WHERE");
const OF_USER: &str = spent_and_held!("prompt_tokens + completion_tokens", "usage WHERE end_user = $5 AND");

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub tokens: u64,
    pub cost_micros: u64,
}

impl Amount {
    fn plus(self, other: Self) -> Self {
        Self { tokens: self.tokens + other.tokens, cost_micros: self.cost_micros + other.cost_micros }
    }

    /// Of the tokens or of the cost, whichever is more. A limit of zero is used up.
    pub fn share_of(self, limit: Self) -> f64 {
        let share = |spent: u64, most: u64| if most == 0 { 1.0 } else { spent as f64 / most as f64 };
        share(self.tokens, limit.tokens).max(share(self.cost_micros, limit.cost_micros))
    }

    fn reaches(self, limit: Self) -> bool {
        self.tokens >= limit.tokens || self.cost_micros >= limit.cost_micros
    }
}

/// What a tenant, or one agent or user of it, may spend from a day on.
pub struct Allowance<'a> {
    pub agent: Option<&'a str>,
    pub user: Option<&'a str>,
    pub since: Date,
    pub most: Amount,
}

pub enum Reservation {
    Made,
    /// Calls that are under way may use up what is left of the allowance at this position. Ask again when they have ended.
    Contended(usize),
    /// The allowance at this position is used up.
    Refused(usize),
}

impl Store {
    /// A call may start while something is left even if all the others cost their most. So a limit is
    /// passed by one call at worst, however many tasks and nodes there are.
    pub async fn reserve(&self, lease: &Lease, allowances: &[Allowance<'_>], call: Amount) -> Result<Reservation> {
        let Lease { task_id, queue, epoch, .. } = lease;
        on_db!(&self.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            sqlx::query(LOCK_NAME).bind(&*queue.tenant).execute(&mut *transaction).await?;
            let mut contended = None;
            for (position, allowance) in allowances.iter().enumerate() {
                let query = if allowance.user.is_some() { OF_USER } else { OF_ALL_USERS };
                let (spent_tokens, spent_cost, held_tokens, held_cost): (i64, i64, i64, i64) = sqlx::query_as(query)
                    .bind(&*queue.tenant)
                    .bind(allowance.agent)
                    .bind(allowance.since.to_string())
                    .bind(&**task_id)
                    .bind(allowance.user)
                    .fetch_one(&mut *transaction)
                    .await?;
                let amount = |tokens: i64, cost: i64| Amount { tokens: tokens as u64, cost_micros: cost as u64 };
                let (spent, held) = (amount(spent_tokens, spent_cost), amount(held_tokens, held_cost));
                if spent.reaches(allowance.most) {
                    return Ok(Reservation::Refused(position));
                }
                contended = contended.or(spent.plus(held).reaches(allowance.most).then_some(position));
            }
            if let Some(position) = contended {
                return Ok(Reservation::Contended(position));
            }
            sqlx::query(
                "INSERT INTO reservations (task_id, tenant, epoch, tokens, cost_micros) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (task_id) DO UPDATE SET epoch = $3, tokens = $4, cost_micros = $5 WHERE reservations.epoch <= $3",
            )
            .bind(&**task_id)
            .bind(&*queue.tenant)
            .bind(epoch)
            .bind(call.tokens as i64)
            .bind(call.cost_micros as i64)
            .execute(&mut *transaction)
            .await?;
            transaction.commit().await?;
            Ok(Reservation::Made)
        })
    }
}

impl TenantStore<'_> {
    /// The tokens that an agent's tasks have used on this day.
    pub async fn tokens_on(self, agent: &str, day: &str) -> Result<u64> {
        let tokens: Option<i64> = on_db!(&self.store.read, |pool| {
            let select =
                sqlx::query_scalar("SELECT tokens FROM spending WHERE tenant = $1 AND day = $2 AND agent = $3");
            select.bind(self.tenant).bind(day).bind(agent).fetch_optional(pool).await
        })?;
        Ok(tokens.unwrap_or(0) as u64)
    }
}
