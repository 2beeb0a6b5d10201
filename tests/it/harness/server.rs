//! The real binary, in a folder of its own.

use std::{
    io::{BufRead, BufReader},
    ops::Deref,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use serde_json::Value;

use super::{Api, Mock, PATIENCE, eventually, folder::Folder, patiently, postgres};

const DATABASE: &str = "DALSEGNO_DATABASE";
const SERVE: [&str; 4] = ["serve", "--json", "--listen", "127.0.0.1:0"];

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
            Some(server) => site.with(DATABASE, &postgres::new_database(&server).await),
            None => site,
        }
    }

    /// For a test of what only SQLite does.
    pub fn on_sqlite(self) -> Self {
        self.with(DATABASE, "sqlite://dalsegno.db")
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
        let mut command = Command::new(env!("CARGO_BIN_EXE_dalsegno"));
        command.current_dir(self.folder.path()).env_clear().envs(self.environment.clone());
        command.args(arguments).stdin(Stdio::null());
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Output {
        output(self.command(arguments)).await
    }

    /// With the binary on the path.
    pub async fn shell(&self, script: &str) -> Output {
        let binary = self.command(&[]);
        let path = format!("{}:/usr/bin:/bin", PathBuf::from(binary.get_program()).parent().unwrap().display());
        let mut shell = Command::new("/bin/sh");
        shell.current_dir(self.folder.path()).env_clear().envs(self.environment.clone()).env("PATH", path);
        shell.args(["-c", &format!("exec 2>&1\n{script}")]).stdin(Stdio::null());
        output(shell).await
    }

    pub async fn serve(&self) -> Server {
        self.start(self.command(&SERVE)).await
    }

    pub async fn serve_with_open_files(&self, most: usize) -> Server {
        let mut shell = Command::new("/bin/sh");
        shell.current_dir(self.folder.path()).env_clear().envs(self.environment.clone()).stdin(Stdio::null());
        shell.args(["-c", &format!(r#"ulimit -n {most} && exec "$@""#), "sh"]);
        shell.arg(self.command(&[]).get_program()).args(SERVE);
        self.start(shell).await
    }

    async fn start(&self, mut command: Command) -> Server {
        let log = std::fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let stdout = child.stdout.take().unwrap();
        let mut server = Server { api: Api::new(""), site: self.clone(), child };
        let greeting = tokio::task::spawn_blocking(|| BufReader::new(stdout).lines().next());
        let greeting = patiently("the server to start", greeting).await.unwrap().expect("the server exited").unwrap();
        server.api = Api::new(serde_json::from_str::<Value>(&greeting).unwrap()["url"].as_str().unwrap());
        server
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

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn assert_failed(&self, code: &str, cause: &str) {
        let is_named = self.stderr.contains(&format!("error[{code}]")) && self.stderr.contains(cause);
        assert!(self.code == Some(1) && is_named, "expected {code} about `{cause}`, got {self:?}");
    }
}

pub async fn output(command: Command) -> Output {
    output_within(command, PATIENCE).await
}

/// A command that hangs is killed, so that its test fails instead of hanging too.
pub(super) async fn output_within(command: Command, patience: Duration) -> Output {
    let output = tokio::time::timeout(patience, tokio::process::Command::from(command).kill_on_drop(true).output());
    let output = output.await.expect("gave up waiting for a command").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub struct Server {
    pub api: Api,
    pub site: Site,
    child: Child,
}

impl Server {
    /// A client with a new key, made at the command line.
    pub async fn keyed(&self, tenant: &str, scopes: &[&str]) -> Api {
        let mut arguments = vec!["keys", "create", "--tenant", tenant];
        arguments.extend(scopes.iter().flat_map(|scope| ["--scope", scope]));
        let made = self.site.run(&arguments).await;
        assert_eq!(made.code, Some(0), "{made:?}");
        self.with("authorization", &format!("Bearer {}", made.stdout.trim()))
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// kill -9.
    pub fn kill(self) -> Site {
        self.site.clone()
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually("the server to exit", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.site.log());
        }
    }
}
