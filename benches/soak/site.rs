//! The server under test, which can be killed and started again while callers go on.

use std::{
    cell::{Cell, RefCell},
    path::Path,
};

use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::{
    gauges,
    server::{self, Log, Result, Server},
};

pub struct Site<'a> {
    folder: &'a Path,
    database: &'a str,
    config: String,
    server: RefCell<Server>,
    /// Of the processes that have been killed.
    earlier_peak_mib: Cell<f64>,
}

impl<'a> Site<'a> {
    pub fn start(folder: &'a Path, database: &'a str, config: String) -> Result<Self> {
        let server = Server::start(folder, database, &config, Log::UsualAndUnseen)?.into();
        Ok(Self { folder, database, config, server, earlier_peak_mib: Cell::new(0.0) })
    }

    pub fn crash(&self) -> Result<()> {
        self.earlier_peak_mib.set(self.peak_mib()?);
        let mut server = self.server.borrow_mut();
        server.child.kill()?;
        server.child.wait()?;
        *server = Server::start(self.folder, self.database, &self.config, Log::UsualAndUnseen)?;
        Ok(())
    }

    pub fn request(&self, tenant: &str, method: Method, path: &str) -> RequestBuilder {
        self.server.borrow().request(method, path).header("dalsegno-tenant", tenant)
    }

    pub async fn get(&self, tenant: &str, path: &str) -> Result<Value> {
        server::send(self.request(tenant, Method::GET, path)).await
    }

    pub async fn post(&self, tenant: &str, path: &str, body: &Value) -> Result<Value> {
        server::send(self.request(tenant, Method::POST, path).json(body)).await
    }

    pub fn memory_mib(&self) -> Result<f64> {
        gauges::memory_mib(&self.server.borrow(), "VmRSS")
    }

    pub fn peak_mib(&self) -> Result<f64> {
        Ok(gauges::memory_mib(&self.server.borrow(), "VmHWM")?.max(self.earlier_peak_mib.get()))
    }

    /// With SQLite's log.
    pub async fn stored_mib(&self) -> Result<u64> {
        let bytes = if self.database == server::SQLITE {
            let size = |name: &&str| std::fs::metadata(self.folder.join(name)).map_or(0, |file| file.len());
            ["dalsegno.db", "dalsegno.db-wal"].iter().map(size).sum()
        } else {
            let size = sqlx::query_scalar::<_, i64>("SELECT pg_database_size(current_database())");
            size.fetch_one(&sqlx::PgPool::connect(self.database).await?).await? as u64
        };
        Ok(bytes >> 20)
    }
}
