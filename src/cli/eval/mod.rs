//! `dalsegno eval`. The report goes to standard output and the progress to standard error.

mod add;
mod import;
mod junit;
mod runner;
mod table;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Args, Subcommand, value_parser};
use dalsegno_core::{ErrorCode, json};

use self::runner::Runner;
use super::{
    CliError, Options,
    client::Client,
    files::{check_folder, read_text, write_file},
    render, say,
};
use crate::{
    eval::suite::{Case, Mode, Suite, baseline::Baseline, report::Report},
    store::Purpose,
};

/// It is not the usual database, so that the config on disk applies and not that of a running server.
const DATABASE: &str = "sqlite://dalsegno-eval.db";

#[derive(Args)]
#[command(subcommand_negates_reqs = true)]
pub struct Eval {
    #[command(subcommand)]
    command: Option<Command>,
    /// The suite, a TOML file
    #[arg(required = true)]
    suite: Option<PathBuf>,
    /// The agent to score [default: the one that the suite names]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How much of each run is real
    #[arg(long, value_enum, default_value = "model")]
    mode: Mode,
    /// Runs of each case, up to 100
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=100))]
    repeat: u8,
    /// Runs at a time, up to 64
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u8).range(1..=64))]
    concurrency: u8,
    /// A saved report to compare with; a regression exits 1
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Save the report as JSON, which can serve as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Save the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The agent that judges rubrics [default: the one that the suite names]
    #[arg(long, value_name = "AGENT")]
    judge: Option<String>,
    /// Run only this case; may be given several times
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Add stored tasks to a suite, as good or bad examples
    Add(add::Add),
    /// Make a suite from the files of a public benchmark
    Import(import::Import),
}

impl Eval {
    pub async fn execute(self, options: &Options) -> Result<ExitCode, CliError> {
        match self.command {
            Some(Command::Add(add)) => add.execute(options).await,
            Some(Command::Import(import)) => import.execute(options),
            None => self.score(options).await,
        }
    }

    async fn score(self, options: &Options) -> Result<ExitCode, CliError> {
        let path = self.suite.clone().unwrap_or_default();
        let suite = Suite::parse(&path, &read_text(&path)?)?;
        let judge = self.judge.clone().or(suite.judge);
        let (mut cases, skipped) = self.choose(suite.cases)?;
        cases.iter_mut().filter(|_| judge.is_some()).for_each(Case::judge_by_correction);
        let mut baseline = self.baseline.as_deref().map(|path| self.load_baseline(path, &cases)).transpose()?;
        baseline.iter_mut().for_each(|baseline| baseline.gates.clone_from(&suite.gates));
        // Found out now, and not after the runs have been paid for.
        self.save.iter().chain(&self.junit).try_for_each(|path| check_folder(path))?;
        if let Some(case) = cases.iter().find(|case| judge.is_none() && case.rubric(self.mode).is_some()) {
            let message = format!("the case `{}` has a rubric; name an agent with --judge or `judge`", case.name);
            return Err(CliError::new(ErrorCode::JudgeNeeded, message));
        }

        let own = Options { database: options.database.clone().or(Some(DATABASE.into())), ..options.clone() };
        let client = Client::connect(&own, Purpose::RunTasks).await?;
        let run_cases = async |client: &Client| {
            Runner::new(client, &self, judge, options.json).run(&cases, baseline.as_ref()).await
        };
        let runs = client.run(run_cases).await?;
        let report = Report { skipped, ..Report::new(path.display().to_string(), self.mode, runs, baseline.as_ref()) };

        let is_own_database = options.database.is_none() && options.url.is_none();
        let lines = table::lines(&report, is_own_database.then_some(DATABASE));
        let shown = say!("{}", if options.json { json::text(&report) } else { render::plain(&lines.join("\n")) });
        self.save.iter().try_for_each(|path| write_file(path, format!("{:#}\n", serde_json::json!(report))))?;
        self.junit.iter().try_for_each(|path| write_file(path, junit::text(&report)?))?;
        shown?;
        Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// The cases to run, and the names of those that this mode cannot.
    fn choose(&self, mut cases: Vec<Case>) -> Result<(Vec<Case>, Vec<String>), CliError> {
        if let Some(name) = self.cases.iter().find(|name| !cases.iter().any(|case| case.name == **name)) {
            return Err(CliError::new(ErrorCode::UnknownCase, format!("the suite has no case `{name}`")));
        }
        cases.retain(|case| self.cases.is_empty() || self.cases.contains(&case.name));
        let (mut cases, skipped): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| case.can_run(self.mode));
        if cases.is_empty() {
            let message = if skipped.is_empty() { "the suite has no case" } else { "no case has `replies` to play" };
            return Err(CliError::new(ErrorCode::NoCases, message));
        }
        for case in &mut cases {
            case.agent = self.agent.clone().or(case.agent.take());
            if case.agent.is_none() {
                let message = format!("the case `{}` has no `agent`; name one with --agent", case.name);
                return Err(CliError::new(ErrorCode::AgentNeeded, message));
            }
        }
        Ok((cases, skipped.into_iter().map(|case| case.name).collect()))
    }

    fn load_baseline(&self, path: &Path, cases: &[Case]) -> Result<Baseline, CliError> {
        let invalid =
            |problem: String| CliError::new(ErrorCode::InvalidBaseline, format!("{} {problem}", path.display()));
        let baseline = Baseline::parse(&read_text(path)?);
        let baseline = baseline.map_err(|error| invalid(format!("is no report that --save wrote: {error}")))?;
        if baseline.mode != self.mode {
            let (saved, now) = (json::name(&baseline.mode), json::name(&self.mode));
            Err(invalid(format!("was saved in the mode `{saved}`, and this run is in `{now}`")))
        } else if !cases.iter().any(|case| baseline.has(&case.name)) {
            Err(invalid("has none of these cases".into()))
        } else {
            Ok(baseline)
        }
    }
}
