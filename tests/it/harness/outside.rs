//! Programs that use other people's client libraries.

use std::{
    process::{Command, Stdio},
    time::Duration,
};

use super::{Site, output::output_within};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");
/// One script makes many checks.
const PATIENCE: Duration = Duration::from_secs(480);

fn python() -> String {
    format!("{}/python/bin/python", std::env::var("DALSEGNO_TEST_CLIENTS").expect("run .ci/clients/setup"))
}

impl Site {
    /// Runs a script of `tests/clients`, which must succeed, and returns what it printed.
    pub async fn client(&self, script: &str, arguments: &[&str]) -> String {
        let program = match script.rsplit('.').next() {
            Some("py") => python(),
            Some("sh") => "sh".into(),
            _ => "node".into(),
        };
        self.outside(&program, &[&[script], arguments].concat()).await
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
