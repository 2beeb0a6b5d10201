//! A test's folder. When it goes, every task that the test made must replay as identical.

use std::{
    collections::BTreeSet,
    path::Path,
    process::Command,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use tempfile::TempDir;

use super::{network, postgres};

const TENANTS: &str = "SELECT DISTINCT tenant FROM tasks";

pub struct Folder {
    directory: TempDir,
    postgres_urls: Mutex<BTreeSet<String>>,
    is_spoilt: AtomicBool,
}

impl Folder {
    pub fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), postgres_urls: Mutex::default(), is_spoilt: false.into() }
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn note_postgres(&self, url: &str) {
        self.postgres_urls.lock().unwrap().insert(url.into());
    }

    pub fn spoil(&self) {
        self.is_spoilt.store(true, Ordering::Relaxed);
    }

    /// Each database with each of its tenants.
    fn stores(&self) -> Vec<(String, String)> {
        let mut stores = Vec::new();
        for file in std::fs::read_dir(self.path()).unwrap().map(|entry| entry.unwrap().path()) {
            if file.extension().is_some_and(|extension| extension == "db") && file.is_file() {
                let connection = rusqlite::Connection::open(&file).unwrap();
                if !connection.table_exists(None, "tasks").unwrap() {
                    continue;
                }
                let mut tenants = connection.prepare(TENANTS).unwrap();
                let url = format!("sqlite://{}", file.display());
                stores.extend(
                    tenants.query_map([], |row| row.get(0)).unwrap().map(|tenant| (url.clone(), tenant.unwrap())),
                );
            }
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for url in self.postgres_urls.lock().unwrap().iter() {
            stores.extend(
                runtime.block_on(postgres::tenants(url, TENANTS)).into_iter().map(|tenant| (url.clone(), tenant)),
            );
        }
        stores
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        network::assert_no_handler_panicked();
        if self.is_spoilt.load(Ordering::Relaxed) {
            return;
        }
        // On a thread of its own, since the test's runtime cannot be entered twice.
        for (url, tenant) in std::thread::scope(|scope| scope.spawn(|| self.stores()).join().unwrap()) {
            let mut backtest = Command::new(env!("CARGO_BIN_EXE_dalsegno"));
            backtest.env_clear().args(["backtest", "--json", "--as-recorded", "--database", &url, "--tenant", &tenant]);
            let output = backtest.output().unwrap();
            let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
            assert!(output.status.success(), "a task does not replay as identical: {stdout} {stderr}");
        }
    }
}
