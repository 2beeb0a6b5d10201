use std::time::Duration;

use dalsegno_core::{FailureScope, ModelError, ModelErrorKind};

use super::*;

fn fail(ticket: Ticket, kind: ModelErrorKind) -> FailureScope {
    ticket.settle(Some(&ModelError::new(kind, "private")))
}

fn enter_all(breaker: &Arc<Breaker>, tenant: &Arc<str>) -> Vec<Ticket> {
    std::iter::from_fn(|| breaker.try_enter(tenant)).take(100).collect()
}

fn bring_down(breaker: &Arc<Breaker>, tenant: &Arc<str>) -> Vec<FailureScope> {
    std::iter::from_fn(|| Some(fail(breaker.try_enter(tenant)?, ModelErrorKind::Unavailable))).collect()
}

#[tokio::test(start_paused = true)]
async fn an_outage_gets_few_probes_and_traffic_doubles_after_it() {
    let (breaker, tenant) = (Breaker::new(), "a".into());
    let scopes = bring_down(&breaker, &tenant);
    assert_eq!(scopes, [FailureScope::Request, FailureScope::Request, FailureScope::Request, FailureScope::Model]);
    assert!(!breaker.hold(&tenant).unwrap().message.contains("private"));
    let mut probes = 0;
    for _ in 0..600 {
        tokio::time::advance(Duration::from_millis(100)).await;
        probes += bring_down(&breaker, &tenant).len();
    }
    assert_eq!(probes, 14);

    tokio::time::advance(SLOWEST_PROBE).await;
    let round = |_| Vec::from_iter(enter_all(&breaker, &tenant).into_iter().map(|ticket| ticket.settle(None))).len();
    assert_eq!([(); 5].map(round), [1, 5, 10, 20, 40]);
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_rate_limits_halves_the_limit_once_and_it_lapses_when_unused() {
    let (breaker, tenant) = (Breaker::new(), "a".into());
    let tickets = enter_all(&breaker, &tenant);
    tokio::time::advance(Duration::from_millis(1)).await;
    assert!(tickets.into_iter().all(|ticket| fail(ticket, ModelErrorKind::RateLimited) == FailureScope::Model));
    assert_eq!(enter_all(&breaker, &tenant).len(), 50);
    tokio::time::advance(LIMIT_LASTS * 2).await;
    assert_eq!(enter_all(&breaker, &tenant).len(), 100);
}

#[tokio::test(start_paused = true)]
async fn two_tenants_cannot_bring_a_model_down_for_a_third() {
    let (breaker, tenants) = (Breaker::new(), ["a", "b", "c", "d"].map(Arc::from));
    let tried = tenants.each_ref().map(|tenant| bring_down(&breaker, tenant).len());
    assert_eq!(tried, [4, 1, 1, 0]);
}
