//! `dalsegno serve`.

use std::{collections::BTreeMap, process::ExitCode, sync::Arc};

use clap::Args;
use dalsegno_core::ErrorCode;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{
    CliError, Options,
    listen::{self, Server},
    say, variable,
};
use crate::{
    api::Authenticator,
    config::{ASSISTANT, DEFAULT_TENANT, DEMO},
    registry::Registry,
    runtime::{Runtime, Settings},
    store::{AuditAction, AuditEntry, Purpose, Store},
    telemetry::{Spans, logs},
};

/// Open files that the process needs besides those of its tasks.
const RESERVED_FILES: u64 = 128;
/// A running task may hold a socket to its reader and one to its model.
const FILES_PER_TASK: u64 = 2;
const MIN_ADMIN_KEY_CHARS: usize = 16;

#[derive(Args)]
pub struct Serve {
    /// The address to listen on
    #[arg(long, env = "DALSEGNO_LISTEN", default_value = listen::DEFAULT_ADDRESS, value_name = "ADDR")]
    listen: String,
    /// The log goes to standard error [default: text at a terminal, else json]
    #[arg(long, env = "DALSEGNO_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<logs::Format>,
}

impl Serve {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        let _log = logs::start(self.log_format);
        let spans = Spans::from_environment().map_err(|cause| CliError::new(ErrorCode::InvalidTelemetry, cause))?;
        // First, since loading can take a while and the signal would otherwise end the process.
        let hang_ups = signal(SignalKind::hangup())?;
        let (mut settings, registry) = options.load().await?;
        settings.config_path.clone_from(&options.config);
        let config = registry.config.clone();
        let max_connections = fit_to_file_limit(&mut settings, config.server.workers)?;
        let address = listen::resolve(&self.listen).await?;
        // Before the database, which a second server that is started by mistake must not migrate.
        let listener = listen::bind(address)?;
        let authenticator = Authenticator::new(admin_key()?.as_deref());
        let store = Store::open(options.database(), Purpose::RunTasks, config.server.lease()).await?;
        let needs_key = authenticator.needs_key(&store).await?;
        if !needs_key && !address.ip().is_loopback() {
            let advice = "make one with `dalsegno keys create --tenant default`, or set DALSEGNO_ADMIN_KEY";
            return Err(CliError::new(
                ErrorCode::KeyNeeded,
                format!("with no key, anyone who reaches {address} could use it; {advice}"),
            ));
        }

        let stop = listen::stop_signal()?;
        // Past a limit on the size of files, a write should fail as on a full disk, and not end the process.
        _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
        let runtime = Runtime::new(settings, registry, store, spans);
        runtime.install_schedules(&config).await?;
        runtime.register_node().await?;
        runtime.rotate_keys().await;
        let server = Server::start(listener, runtime.clone(), authenticator, max_connections)?;
        runtime.store.announce(&server.url)?;
        runtime.serve();
        crate::eval::live::start(&runtime);
        _ = greet(&server.url, &runtime.registry(), needs_key, options.json);

        tokio::select! {
            () = stop => {}
            () = reload_on(hang_ups, &runtime) => {}
        }
        tracing::info!("shutting down; unfinished tasks go on after the next start");
        let second_signal = listen::stop_signal()?;
        tokio::select! {
            () = server.stop() => Ok(ExitCode::SUCCESS),
            () = second_signal => Ok(ExitCode::FAILURE),
        }
    }
}

async fn reload_on(mut signals: Signal, runtime: &Arc<Runtime>) {
    while signals.recv().await.is_some() {
        // The log has the outcome.
        if let Ok(revision) = runtime.reload().await {
            let entry = AuditEntry::new(AuditAction::ConfigReloaded, "", serde_json::json!({ "revision": revision }));
            runtime.store.of(DEFAULT_TENANT).note(entry).await;
        }
    }
}

fn admin_key() -> Result<Option<String>, CliError> {
    match variable("DALSEGNO_ADMIN_KEY").map(|key| key.trim().to_owned()) {
        Some(key) if key.len() < MIN_ADMIN_KEY_CHARS => Err(CliError::new(
            ErrorCode::WeakKey,
            format!("DALSEGNO_ADMIN_KEY must have at least {MIN_ADMIN_KEY_CHARS} characters"),
        )),
        key => Ok(key),
    }
}

/// Tasks beyond what the descriptors allow should queue, not fail. Returns how many are left for callers.
fn fit_to_file_limit(settings: &mut Settings, configured_workers: usize) -> std::io::Result<usize> {
    let files = rlimit::increase_nofile_limit(u64::MAX)?;
    settings.max_workers = (files.saturating_sub(RESERVED_FILES) / FILES_PER_TASK).max(1) as usize;
    let workers = configured_workers.min(settings.max_workers);
    if workers < configured_workers {
        tracing::info!(workers, open_file_limit = files, "fewer workers than configured, to fit the open-file limit");
    }
    Ok((files.saturating_sub(RESERVED_FILES) as usize).saturating_sub(workers).max(workers))
}

fn greet(url: &str, registry: &Registry, needs_key: bool, as_json: bool) -> std::io::Result<()> {
    let agents: BTreeMap<_, _> = registry.agents.agents().collect();
    if as_json {
        return say!("{}", serde_json::json!({ "url": url, "agents": agents.keys().collect::<Vec<_>>() }));
    }
    say!("dalsegno {} is listening on {url}, where a browser finds the console\n\nAgents", env!("CARGO_PKG_VERSION"))?;
    let width =
        registry.agents.agents().chain(registry.agents.workflows(None)).map(|(name, _)| name.len()).max().unwrap_or(0);
    for (name, agent) in &agents {
        say!("  {name:width$}  {}", agent.definition.description)?;
    }
    for (position, (name, workflow)) in registry.agents.workflows(None).enumerate() {
        say!("{}  {name:width$}  {}", if position == 0 { "Workflows\n" } else { "" }, workflow.definition.description)?;
    }
    let agent = if agents.contains_key(ASSISTANT) { ASSISTANT } else { DEMO };
    let example = format!(r#"{{"agent": "{agent}", "input": "1234.5 * 12", "stream": true}}"#);
    let header = if needs_key { r#" -H "Authorization: Bearer $KEY""# } else { "" };
    say!("\nTry this in another terminal\n  curl -N {url}/v1/tasks{header} -d '{example}'")?;
    if agents.get(agent).is_some_and(|agent| registry.models.needs_download(&agent.definition.model)) {
        say!(
            "\nIts first task downloads a model of several gigabytes; `dalsegno models pull` does that ahead of time."
        )?;
    }
    if agents.keys().all(|name| *name == DEMO) {
        say!(
            "\nFor a real model, set DALSEGNO_MODEL and one of OPENAI_API_KEY, OPENAI_BASE_URL and ANTHROPIC_API_KEY;\nor run `dalsegno init`."
        )?;
    }
    Ok(())
}
