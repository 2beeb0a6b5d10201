//! Work that is cut off at each of its commits in turn.
//!
//! A trigger in the database is a fuse: it lets so many changes through, and refuses the next. The server has then done
//! all that it may do before that commit, and is killed.

mod jobs;
mod tasks;

use futures_util::future::join_all;

use crate::harness::*;

const BLOWN: &str = "the fuse has blown";
const AT_ONCE: usize = 4;

/// Each of `changes` is what follows `AFTER` in a trigger.
async fn fit_fuse(site: &Site, length: usize, changes: &[&str]) {
    let mut statements = format!("CREATE TABLE fuse AS SELECT {length} AS length;");
    let action = match site.postgres_url() {
        Some(_) => {
            statements += &format!(
                "CREATE FUNCTION burn() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                     UPDATE fuse SET length = length - 1;
                     IF (SELECT length FROM fuse) < 0 THEN RAISE '{BLOWN}'; END IF;
                     RETURN NULL;
                 END $$;"
            );
            "EXECUTE FUNCTION burn()".to_owned()
        }
        None => format!(
            "BEGIN UPDATE fuse SET length = length - 1; SELECT RAISE(ABORT, '{BLOWN}') FROM fuse WHERE length < 0; END"
        ),
    };
    site.execute(&statements).await;
    // One at a time, since a server that holds a lock on one table may be about to take another's.
    for (number, change) in changes.iter().enumerate() {
        site.execute(&format!("CREATE TRIGGER burn_{number} AFTER {change} {action}")).await;
    }
}

async fn mend_fuse(site: &Site) {
    site.execute("UPDATE fuse SET length = 1000000").await;
}

/// `false` if `work` ends first.
async fn blows(site: &Site, work: impl Future<Output = ()>) -> bool {
    tokio::select! {
        () = work => false,
        () = eventually("the fuse", async || site.log().contains(BLOWN)) => true,
    }
}

async fn crash(server: Server) -> Server {
    let site = server.kill();
    mend_fuse(&site).await;
    // The leases on background work would take a while to end by themselves.
    site.execute("UPDATE jobs SET due_at = 0; UPDATE knowledge_bases SET due_at = 0 WHERE due_at IS NOT NULL").await;
    site.serve().await
}

/// Tries longer and longer fuses, until one does not blow.
async fn sweep(fewest_crashes: usize, crash_after: impl AsyncFn(usize) -> bool) {
    let mut crashed = Vec::new();
    while !crashed.contains(&false) {
        let next = crashed.len()..crashed.len() + AT_ONCE;
        crashed.extend(join_all(next.map(|commits| crash_after(commits))).await);
    }
    assert!(crashed.iter().filter(|crashed| **crashed).count() >= fewest_crashes, "{crashed:?}");
}
