//! The command line.

mod batch;
mod client;
mod error;
mod eval;
mod files;
mod keys;
mod knowledge;
mod listen;
mod maintenance;
mod ready;
mod render;
mod serve;
mod setup;
mod tasks;

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, CommandFactory, Parser, Subcommand};
use dalsegno_sandbox::process;

use self::error::CliError;
use crate::{config::Config, registry::Registry, runtime::Settings};

/// The exit code for work that is not done, and has not failed either.
const EXIT_UNFINISHED: u8 = 3;

/// Runs tool-using LLM agents durably behind an HTTP API.
#[derive(Parser)]
#[command(name = "dalsegno", version)]
struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Common options")]
struct Options {
    /// The config file [default: dalsegno.toml, if present]
    #[arg(long, global = true, env = "DALSEGNO_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the journal is kept: sqlite://FILE or postgres://USER@HOST/NAME [default: sqlite://dalsegno.db]
    #[arg(long, global = true, env = "DALSEGNO_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    /// A running server to use instead of the database; its key is read from DALSEGNO_API_KEY
    #[arg(long, global = true, env = "DALSEGNO_URL")]
    url: Option<url::Url>,
    /// The tenant to act for [default: default, or that of the key]
    #[arg(long, global = true, value_name = "NAME", value_parser = tenant_name)]
    tenant: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Options {
    fn database(&self) -> &str {
        self.database.as_deref().unwrap_or("sqlite://dalsegno.db")
    }

    fn config(&self) -> Result<Config, CliError> {
        Ok(Config::load(self.config.as_deref())?)
    }

    async fn load(&self) -> Result<(Settings, Registry), CliError> {
        Ok(Settings::load(self.config()?).await?)
    }
}

fn tenant_name(name: &str) -> Result<String, String> {
    dalsegno_core::check_name(name).map(|()| name.to_owned())
}

#[derive(Subcommand)]
enum Command {
    /// Serve the HTTP API and run tasks
    Serve(serve::Serve),
    /// Run one task and show its steps live
    Run(tasks::run::Run),
    /// Run a task for each row of a file, and write the results beside the rows
    Batch(Box<batch::RunBatch>),
    /// Show the steps of a task, and a diagnosis
    Trace(tasks::trace::ShowTrace),
    /// Run a task again on its recorded replies and results, and say where it differs
    Replay(tasks::replay::ReplayTask),
    /// Replay stored tasks against the config, and list those that would go otherwise
    Backtest(tasks::backtest::BacktestTasks),
    /// Go on live from a step of a task
    Fork(tasks::run::ForkTask),
    /// Print a task as one file, which `replay` takes
    Export(tasks::replay::Export),
    /// Score an agent on a suite of cases
    Eval(Box<eval::Eval>),
    /// Fill a knowledge base from a folder, or search one
    #[command(subcommand)]
    Knowledge(knowledge::Knowledge),
    /// Write a commented config file
    Init,
    /// Validate the config
    Check(setup::check::Check),
    /// Fetch the models that run in this process
    #[cfg(feature = "local-models")]
    #[command(subcommand)]
    Models(setup::models::Models),
    /// Make, list and revoke API keys
    #[command(subcommand)]
    Keys(keys::Keys),
    /// Write the whole database to one file, even while it is served
    Backup(maintenance::backup::Backup),
    /// Put a backup back, with every server stopped
    Restore(maintenance::backup::Restore),
    /// Copy the SQLite store that --database names into PostgreSQL
    Copy(maintenance::copy::CopyStore),
    /// Exit with 0 if the server on this machine, or at --url, can take tasks
    Ready(ready::Ready),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    // A confined child must start no thread before it has shut itself in.
    if std::env::args_os().nth(1).is_some_and(|first| first == process::ARGUMENT) {
        return process::main();
    }
    let Cli { options, command } = Cli::parse();
    let outcome = tokio::runtime::Runtime::new().map_err(CliError::from).and_then(|tokio| {
        let outcome = tokio.block_on(execute(command, &options));
        // Whatever still runs, such as a prompt that waits for a line, has nothing left to save.
        tokio.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| error.report(options.json))
}

async fn execute(command: Command, options: &Options) -> Result<ExitCode, CliError> {
    match command {
        Command::Serve(serve) => serve.execute(options).await,
        Command::Run(run) => run.execute(options).await,
        Command::Trace(trace) => trace.execute(options).await,
        Command::Replay(replay) => replay.execute(options).await,
        Command::Backtest(backtest) => backtest.execute(options).await,
        Command::Fork(fork) => fork.execute(options).await,
        Command::Export(export) => export.execute(options).await,
        Command::Eval(eval) => eval.execute(options).await,
        Command::Batch(batch) => batch.execute(options).await,
        Command::Knowledge(knowledge) => knowledge.execute(options).await,
        Command::Keys(keys) => keys.execute(options).await,
        #[cfg(feature = "local-models")]
        Command::Models(models) => models.execute(options).await,
        Command::Backup(backup) => backup.execute(options).await,
        Command::Restore(restore) => restore.execute(options).await,
        Command::Copy(copy) => copy.execute(options).await,
        Command::Init => setup::init::execute(options),
        Command::Check(check) => check.execute(options).await,
        Command::Ready(ready) => ready.execute(options).await,
        Command::Completions { shell } => {
            // The generator panics if its output is a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "dalsegno", &mut script);
            say!("{}", String::from_utf8_lossy(&script))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// An empty variable counts as unset, since that is what compose files and CI systems pass.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Like `println!`, but a closed pipe is an error to return rather than a panic.
macro_rules! say {
    ($($text:tt)*) => {
        std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($text)*)))
    };
}
use say;
