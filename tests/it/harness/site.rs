//! A folder with a config and a database, in which the real binary is run.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
};

use super::{
    Mock,
    folder::Folder,
    output::{Output, output},
    postgres,
};

const DATABASE: &str = "DALSEGNO_DATABASE";

/// A config and a database, which outlive any one process.
#[derive(Clone)]
pub struct Site {
    folder: Arc<Folder>,
    pub(super) environment: Vec<(String, String)>,
}

impl Site {
    pub async fn new(mock: &Mock, extra: &str) -> Self {
        let site = Self::empty().await.with("MOCK", &mock.url).with("HF_ENDPOINT", &mock.url);
        site.configure(extra);
        site
    }

    /// No config file. The database is a new one on PostgreSQL, if the suite is being run against that.
    pub async fn empty() -> Self {
        let site = Self { folder: Arc::new(Folder::new()), environment: Vec::new() };
        // The embedding model is neither downloaded nor found in the user's cache, so memory goes by keywords.
        let cache = site.path("cache");
        let site = site.with("HF_ENDPOINT", "not a URL").with("XDG_CACHE_HOME", cache.to_str().unwrap());
        match postgres::server_url() {
            Some(server) => {
                site.with(DATABASE, &postgres::new_database(&server).await).with("DALSEGNO_SECRET_KEY", &"k".repeat(32))
            }
            None => site,
        }
    }

    /// For a test that downloads a model.
    pub async fn with_the_real_hub() -> Self {
        let cache = std::env::var("DALSEGNO_TEST_MODEL_CACHE").unwrap();
        let site = Self::empty().await.with("XDG_CACHE_HOME", &cache).with("HF_ENDPOINT", "");
        let passed_on = ["HF_ENDPOINT", "HTTPS_PROXY", "SSL_CERT_FILE"].map(|name| (name, std::env::var(name)));
        passed_on.into_iter().fold(site, |site, (name, value)| value.iter().fold(site, |site, it| site.with(name, it)))
    }

    /// For a test of what only PostgreSQL does.
    pub async fn on_postgres(mock: &Mock, extra: &str) -> Self {
        let site = Self::new(mock, extra).await;
        assert!(site.postgres_url().is_some(), "set DALSEGNO_TEST_POSTGRES; .ci/postgres starts a server");
        site
    }

    /// For a test of what only SQLite does.
    pub fn on_sqlite(mut self) -> Self {
        self.environment.retain(|(variable, _)| variable != DATABASE);
        self
    }

    /// For a test that damages its journals on purpose.
    pub fn excuse_from_replay(&self) {
        self.folder.spoil();
    }

    pub fn postgres_url(&self) -> Option<&str> {
        let (_, url) = self.environment.iter().rfind(|(variable, _)| variable == DATABASE)?;
        url.starts_with("postgres").then_some(url)
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.environment.push((variable.into(), value.into()));
        self
    }

    /// Writes the usual config with `extra` merged over it.
    pub fn configure(&self, extra: &str) {
        fn merge(base: &mut toml::Table, extra: toml::Table) {
            for (key, value) in extra {
                match (base.get_mut(&key), value) {
                    (Some(toml::Value::Table(base)), toml::Value::Table(extra)) => merge(base, extra),
                    (_, value) => _ = base.insert(key, value),
                }
            }
        }
        let mut config = include_str!("config.toml").parse().unwrap();
        merge(&mut config, extra.parse().unwrap());
        self.write("dalsegno.toml", &config.to_string());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// The binary, with none of the caller's environment.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.postgres_url().iter().for_each(|url| self.folder.note_postgres(url));
        self.program(env!("CARGO_BIN_EXE_dalsegno"), arguments)
    }

    pub(super) fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().envs(self.environment.clone());
        command.args(arguments).stdin(Stdio::null());
        command
    }

    /// A new key, made at the command line.
    pub async fn key(&self, tenant: &str, scopes: &[&str]) -> String {
        let mut arguments = vec!["keys", "create", "--tenant", tenant];
        arguments.extend(scopes.iter().flat_map(|scope| ["--scope", scope]));
        let made = self.run(&arguments).await;
        assert_eq!(made.code, Some(0), "{made:?}");
        made.stdout.trim().to_owned()
    }

    pub async fn run(&self, arguments: &[&str]) -> Output {
        output(self.command(arguments)).await
    }

    /// With the binary on the path.
    pub async fn shell(&self, script: &str) -> Output {
        let binary = self.command(&[]);
        let path = format!("{}:/usr/bin:/bin", PathBuf::from(binary.get_program()).parent().unwrap().display());
        let mut shell = self.program("/bin/sh", &["-c", &format!("exec 2>&1\n{script}")]);
        shell.env("PATH", path);
        output(shell).await
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap()
    }

    /// The rows of a query whose one column is text.
    pub async fn sql(&self, query: &str) -> Vec<String> {
        if let Some(url) = self.postgres_url() {
            return postgres::rows(url, query).await;
        }
        let pool = sqlx::SqlitePool::connect(self.path("dalsegno.db").to_str().unwrap()).await.unwrap();
        let rows = sqlx::query_scalar(sqlx::AssertSqlSafe(query)).fetch_all(&pool).await.unwrap();
        pool.close().await;
        rows
    }

    /// Several statements.
    pub async fn execute(&self, statements: &str) {
        match self.postgres_url() {
            Some(url) => postgres::execute(url, statements).await,
            None => rusqlite::Connection::open(self.path("dalsegno.db")).unwrap().execute_batch(statements).unwrap(),
        }
    }

    /// Whether `text` is in the log, or in any byte of SQLite's files or any row on PostgreSQL.
    pub async fn holds(&self, text: &str) -> bool {
        if let Some(url) = self.postgres_url() {
            return self.log().contains(text) || postgres::dump(url).await.contains(text);
        }
        let files = ["dalsegno.db", "dalsegno.db-wal", "log"]
            .into_iter()
            .filter_map(|name| std::fs::read(self.path(name)).ok());
        files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }
}
