//! A server under test: alone on core 0, in an empty folder, with default settings.

use std::{
    env, fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use reqwest::Client;
use sqlx::{Connection, SqliteConnection};
use tempfile::TempDir;

use crate::{Result, floor};

const HERE: &str = env!("CARGO_MANIFEST_DIR");
const DATABASE: &str = "store.db";
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug)]
pub enum Peer {
    Dalsegno,
    Floor,
    LangGraph,
}

impl Peer {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Dalsegno, Self::Floor, Self::LangGraph]
            .into_iter()
            .find(|it| format!("{it:?}").eq_ignore_ascii_case(name))
    }

    fn command(self, port: u16) -> Result<Command> {
        let here = Path::new(HERE);
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", "0"]).env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        match self {
            Self::Dalsegno => command
                .arg(env::var_os("BENCH_BINARY").map_or(here.join("../../target/release/dalsegno"), PathBuf::from))
                .args(["serve", "--config", "dalsegno.toml", "--database", &format!("sqlite://{DATABASE}")])
                .args(["--listen", &format!("127.0.0.1:{port}")]),
            Self::Floor => command.arg(env::current_exe()?).arg(floor::COMMAND),
            Self::LangGraph => command.arg(python()?).arg(here.join("langgraph/server.py")),
        };
        command.env("PORT", port.to_string()).env("DATABASE", DATABASE);
        Ok(command)
    }
}

/// One that has LangGraph, which is installed at the first use.
fn python() -> Result<PathBuf> {
    let (folder, here) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join("langgraph"), Path::new(HERE));
    let is_made = folder.exists() || Command::new("python3").args(["-m", "venv"]).arg(&folder).status()?.success();
    let mut install = Command::new(folder.join("bin/pip"));
    install.args(["install", "--quiet", "--disable-pip-version-check", "--requirement"]);
    let is_installed = is_made && install.arg(here.join("langgraph/requirements.txt")).status()?.success();
    if is_installed { Ok(folder.join("bin/python")) } else { Err("LangGraph could not be installed".into()) }
}

pub struct Server {
    pub http: Client,
    pub url: String,
    pub start_up: Duration,
    child: Child,
    folder: TempDir,
}

impl Server {
    /// LangGraph takes its tools from dalsegno's `config` too.
    pub async fn start(peer: Peer, model_url: &str, config: &str) -> Result<Self> {
        // `/tmp` may be in memory, where a sync costs nothing.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        let model = format!("api = 'openai-chat'\nbase_url = '{model_url}'\nmodel = 'bench'\ncontext_tokens = 128000");
        fs::write(folder.path().join("dalsegno.toml"), format!("[models.mock]\n{model}\n{config}"))?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let (mut command, log) = (peer.command(port)?, folder.path().join("log"));
        command.current_dir(&folder).env("MODEL_URL", model_url).stdout(Stdio::null()).stderr(fs::File::create(&log)?);
        let (http, began) = (Client::builder().no_proxy().timeout(PATIENCE).build()?, Instant::now());
        let url = format!("http://127.0.0.1:{port}");
        let mut server = Self { http, url, start_up: Duration::ZERO, child: command.spawn()?, folder };
        while server.http.get(format!("{}/healthz", server.url)).send().await.is_err() {
            if server.child.try_wait()?.is_some() || began.elapsed() > PATIENCE {
                return Err(format!("{peer:?} did not start: {}", fs::read_to_string(log)?).into());
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        server.start_up = began.elapsed();
        Ok(server)
    }

    pub fn cpu_ms(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        // These are the ticks in user and kernel mode, its own and its children's.
        let ticks = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(4);
        let ticks: f64 = ticks.map(str::parse::<f64>).sum::<std::result::Result<_, _>>()?;
        Ok(ticks * 1e3 / rustix::param::clock_ticks_per_second() as f64)
    }

    pub fn memory_mib(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status.lines().find(|line| line.starts_with(field)).and_then(|line| line.split_whitespace().nth(1));
        Ok(kib.ok_or("the server has ended")?.parse::<f64>()? / 1024.0)
    }

    /// By pages, so that the write-ahead log is not counted twice.
    pub async fn stored_kb(&self) -> Result<f64> {
        let url = format!("sqlite://{}?mode=ro", self.folder.path().join(DATABASE).display());
        let size = sqlx::query_scalar("SELECT page_count * page_size / 1e3 FROM pragma_page_count, pragma_page_size");
        Ok(size.fetch_one(&mut SqliteConnection::connect(&url).await?).await?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
