//! A connection that is opened when it is needed, and again after it breaks.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::time::Instant;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{
    connection::{ConnectError, Connection},
    endpoint::Endpoint,
};

/// Two attempts to connect are this far apart, so that a program which crashes is not started in a tight loop.
const RECONNECT_GAP: Duration = Duration::from_secs(1);

type Opening = Shared<BoxFuture<'static, Result<Arc<Connection>, ConnectError>>>;

pub(super) struct Reconnecting {
    endpoint: Arc<Endpoint>,
    latest: Mutex<Option<Attempt>>,
}

/// One attempt to connect. Every call that needs it waits for the same one, and it goes on if they stop waiting.
struct Attempt {
    began: Instant,
    opening: Opening,
}

impl Reconnecting {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint: Arc::new(endpoint), latest: Mutex::default() }
    }

    pub fn connection(&self) -> Opening {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let spent = latest.take_if(|attempt| attempt.is_spent());
        let begin = || {
            let at = Instant::now().max(spent.map_or_else(Instant::now, |spent| spent.began + RECONNECT_GAP));
            Attempt::begin(self.endpoint.clone(), at)
        };
        latest.get_or_insert_with(begin).opening.clone()
    }

    /// Like [`Self::connection`], but a failure is not tried again.
    pub fn latest(&self) -> Opening {
        let latest =
            self.latest.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(|attempt| attempt.opening.clone());
        latest.unwrap_or_else(|| self.connection())
    }
}

impl Attempt {
    fn begin(endpoint: Arc<Endpoint>, at: Instant) -> Self {
        let opening = AbortOnDropHandle::new(TaskTracker::new().spawn(async move {
            tokio::time::sleep_until(at).await;
            Connection::open(endpoint).await.map(Arc::new)
        }));
        let opening = opening.map(|joined| joined.unwrap_or_else(|error| Err(ConnectError::because(error))));
        Self { began: at, opening: opening.boxed().shared() }
    }

    fn is_spent(&self) -> bool {
        self.opening.clone().now_or_never().is_some_and(|outcome| !outcome.is_ok_and(|it| it.is_usable()))
    }
}
