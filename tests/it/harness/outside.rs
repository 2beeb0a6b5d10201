//! Programs that use other people's client libraries.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::Duration,
};

use super::{Site, output::output_within};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");
/// One script makes many checks.
const PATIENCE: Duration = Duration::from_secs(1200);

fn python() -> String {
    format!("{}/python/bin/python", std::env::var("DALSEGNO_TEST_CLIENTS").expect("run .ci/clients/setup"))
}

fn interpreter(script: &str) -> String {
    match script.rsplit('.').next() {
        Some("py") => python(),
        Some("sh") => "sh".into(),
        _ => "node".into(),
    }
}

/// A program that prints its URL, and serves until it is dropped.
pub struct Service {
    pub url: String,
    child: Child,
}

impl Service {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.env("no_proxy", "*").stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { url, child }
    }

    /// A script of `tests/clients`.
    pub fn of_clients(script: &str, arguments: &[&str]) -> Self {
        Self::start(Command::new(interpreter(script)).arg(script).args(arguments).current_dir(FOLDER))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Site {
    /// Runs a script of `tests/clients`, which must succeed, and returns what it printed.
    pub async fn client(&self, script: &str, arguments: &[&str]) -> String {
        self.outside(&interpreter(script), &[&[script], arguments].concat()).await
    }

    /// The same for a block of code from the docs.
    pub async fn example(&self, language: &str, code: &str) -> String {
        match language {
            "sh" => self.outside("sh", &["-c", code]).await,
            "python" => self.outside(&python(), &["-c", code]).await,
            "js" => {
                let as_in_a_browser = format!("import {{ EventSource }} from 'eventsource';\n{code}");
                self.outside("node", &["--input-type=module", "-e", &as_in_a_browser]).await
            }
            other => panic!("there is no way to run {other}"),
        }
    }

    async fn outside(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(FOLDER).stdin(Stdio::null());
        command.envs(self.environment.iter().filter(|(name, _)| name == "KEY").cloned());
        command.envs([("NO_PROXY", "*"), ("no_proxy", "*"), ("PYTHONUTF8", "1"), ("PYTHONDONTWRITEBYTECODE", "1")]);
        let ran = output_within(command, PATIENCE).await;
        assert_eq!(ran.code, Some(0), "{}: {}{}", arguments[0], ran.stdout, ran.stderr);
        ran.stdout
    }
}
