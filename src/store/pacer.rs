//! Spaces out the writes that keep every other write waiting, so that a small task meets one of them at most.

use std::time::Duration;

use tokio::{sync::Mutex, time::Instant};

use super::{Pool, Store};

/// From this size, SQLite takes long enough over a write for others to notice.
const BULK_BYTES: usize = 1 << 20;
/// So bulk work gets a quarter of the writer's time.
const REST_PER_WORK: u32 = 3;
/// A write that took longer was waiting for something else.
const LONGEST_REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Pacer {
    rested_at: Mutex<Option<Instant>>,
}

impl Pacer {
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut rested_at = self.rested_at.lock().await;
        if let Some(rested_at) = *rested_at {
            tokio::time::sleep_until(rested_at).await;
        }
        let (began, output) = (Instant::now(), work.await);
        *rested_at = Some(Instant::now() + (began.elapsed() * REST_PER_WORK).min(LONGEST_REST));
        output
    }
}

impl Store {
    /// Runs a write that adds or deletes this many bytes. PostgreSQL's writers do not wait for each other.
    pub(super) async fn paced<T>(&self, bytes: usize, write: impl Future<Output = T>) -> T {
        if bytes >= BULK_BYTES && matches!(self.write.pool, Pool::Sqlite(_)) {
            Box::pin(self.pacer.run(write)).await
        } else {
            write.await
        }
    }

    /// Runs one of many small writes that nobody waits for.
    pub(super) async fn in_background<T>(&self, write: impl Future<Output = T>) -> T {
        self.paced(BULK_BYTES, write).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_piece_of_work_is_followed_by_a_rest_in_proportion() {
        let (pacer, start) = (Pacer::default(), Instant::now());
        let mut began = Vec::new();
        for millis in [100, 10, 60_000, 0] {
            let work = async {
                began.push(start.elapsed().as_millis());
                tokio::time::sleep(Duration::from_millis(millis)).await;
            };
            pacer.run(work).await;
        }
        assert_eq!(began, [0, 400, 440, 62_440]);
    }
}
