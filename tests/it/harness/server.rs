//! `dalsegno serve`, as a process.

use std::{
    io::{BufRead, BufReader},
    ops::Deref,
    process::{Child, Command, ExitStatus, Stdio},
};

use futures_util::future::join_all;
use serde_json::Value;

use super::{Api, Site, eventually, patiently};

const SERVE: [&str; 4] = ["serve", "--json", "--listen", "127.0.0.1:0"];

impl Site {
    pub async fn serve(&self) -> Server {
        self.start(self.command(&SERVE)).await
    }

    /// They start at the same moment, on a database that may not have been migrated.
    pub async fn nodes<const N: usize>(&self) -> [Server; N] {
        join_all((0..N).map(|_| self.serve())).await.try_into().ok().unwrap()
    }

    /// `launcher` is a shell command that ends by running its arguments, `"$@"`, in its own place.
    pub async fn serve_through(&self, launcher: &str) -> Server {
        let mut shell = self.program("/bin/sh", &["-c", launcher, "sh"]);
        shell.env("PATH", "/usr/bin:/bin").arg(self.command(&[]).get_program()).args(SERVE);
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
}

pub struct Server {
    pub api: Api,
    pub site: Site,
    child: Child,
}

impl Server {
    /// A client with a new key, made at the command line.
    pub async fn keyed(&self, tenant: &str, scopes: &[&str]) -> Api {
        self.with_key(&self.site.key(tenant, scopes).await)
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

/// Waits for a process to be gone, or a zombie.
pub async fn process_ended(id: &str) {
    assert!(std::fs::exists("/proc/self/stat").unwrap(), "this needs /proc");
    let stat = format!("/proc/{}/stat", id.trim().parse::<u32>().unwrap());
    let has_ended = async || std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "));
    eventually("a program to end", has_ended).await;
}
