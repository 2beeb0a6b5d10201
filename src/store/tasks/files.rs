//! Files, and results that were too long to show. They live here so that any node can go on with a task.
//!
//! An upload is stored once, however many tasks it is attached to, and goes with the last of them.

use dalsegno_core::{Time, files::File};
use uuid::Uuid;

use crate::{
    clock, cost,
    store::{Result, Store, TenantStore, journal::queue::id_rows, on_db, sql},
};

const ADD_FILE: &str =
    "INSERT INTO files (id, tenant, name, bytes, created_at, content, end_user) VALUES ($1, $2, $3, $4, $5, $6, $7)";

/// Follows `FROM files`.
macro_rules! unattached {
    () => {
        "NOT EXISTS (SELECT 1 FROM task_files WHERE file_id = files.id)"
    };
}
pub(in crate::store) use unattached;

/// The task `$1` of the tenant `$2`, and those before it in its thread, whose files it sees too.
macro_rules! lineage {
    () => {
        "(SELECT $1 AS member, 4294967296 AS turn UNION ALL
          SELECT earlier.id, earlier.turn FROM tasks own JOIN tasks earlier
          ON earlier.tenant = own.tenant AND earlier.thread_id = own.thread_id AND earlier.turn < own.turn
          WHERE own.id = $1) AS lineage"
    };
}

macro_rules! add_file {
    ($file:expr, $tenant:expr, $content:expr, $user:expr) => {
        sqlx::query(ADD_FILE)
            .bind(&$file.id)
            .bind($tenant)
            .bind(&$file.name)
            .bind($file.bytes)
            .bind(clock::now().0)
            .bind($content)
            .bind($user)
    };
}

fn new_file(name: &str, content: &[u8]) -> File {
    File { id: format!("file-{}", Uuid::now_v7()), name: name.to_owned(), bytes: content.len() as i64 }
}

fn files(rows: Vec<(String, String, i64)>) -> Vec<File> {
    rows.into_iter().map(|(id, name, bytes)| File { id, name, bytes }).collect()
}

impl TenantStore<'_> {
    /// `user` is the end user who sent it with a token of their own, here and below.
    pub async fn upload(self, name: &str, content: &[u8], user: Option<&str>) -> Result<File> {
        let file = new_file(name, content);
        on_db!(&self.store.write, |pool| add_file!(file, self.tenant, content, user).execute(pool).await.map(drop))?;
        Ok(file)
    }

    pub async fn file_content(self, id: &str) -> Result<Option<Vec<u8>>> {
        const SELECT: &str = "SELECT content FROM files WHERE id = $1 AND tenant || '' = $2";
        Ok(on_db!(&self.store.read, |pool| sqlx::query_scalar(SELECT)
            .bind(id)
            .bind(self.tenant)
            .fetch_optional(pool)
            .await)?)
    }

    /// Unless a task has it.
    pub async fn delete_upload(self, id: &str) -> Result<()> {
        const DELETE: &str = sql!("DELETE FROM files WHERE id = $1 AND tenant || '' = $2 AND " unattached);
        Ok(on_db!(&self.store.write, |pool| sqlx::query(DELETE)
            .bind(id)
            .bind(self.tenant)
            .execute(pool)
            .await
            .map(drop))?)
    }

    /// Of the uploads made since then.
    pub async fn unattached_bytes(self, since: Time, user: Option<&str>) -> Result<i64> {
        const SUM: &str = sql!(
            "SELECT CAST(coalesce(sum(bytes), 0) AS BIGINT) FROM files
             WHERE tenant = $1 AND created_at >= $2 AND ($3 IS NULL OR end_user = $3) AND " unattached
        );
        Ok(on_db!(&self.store.read, |pool| sqlx::query_scalar(SUM)
            .bind(self.tenant)
            .bind(since.0)
            .bind(user)
            .fetch_one(pool)
            .await)?)
    }

    /// Those of these files that the tenant has.
    pub async fn files(self, ids: &[String], user: Option<&str>) -> Result<Vec<File>> {
        Ok(files(on_db!(&self.store.read, |pool| {
            sqlx::query_as(sql!(
                "SELECT id, name, bytes FROM files WHERE id IN (SELECT value ->> 0 FROM " rows("$1") ") AND tenant || '' = $2
                 AND ($3 IS NULL OR end_user || '' = $3)"
            ))
            .bind(id_rows(ids))
            .bind(self.tenant)
            .bind(user)
            .fetch_all(pool)
            .await
        })?))
    }

    pub async fn task_files(self, task_id: &str) -> Result<Vec<File>> {
        let mut files = files(on_db!(&self.store.read, |pool| {
            sqlx::query_as(sql!(
                "SELECT id, t.name, bytes FROM " lineage " JOIN task_files t ON task_id = member JOIN files ON id = file_id
                 WHERE t.tenant = $2 ORDER BY t.name, turn DESC"
            ))
            .bind(task_id)
            .bind(self.tenant)
            .fetch_all(pool)
            .await
        })?);
        files.dedup_by(|older, newest| older.name == newest.name);
        Ok(files)
    }

    /// Without those of its thread's earlier tasks.
    pub async fn own_files(self, task_id: &str) -> Result<Vec<File>> {
        Ok(files(on_db!(&self.store.read, |pool| {
            let select = sqlx::query_as(
                "SELECT id, t.name, bytes FROM task_files t JOIN files ON id = file_id
                 WHERE task_id = $1 AND t.tenant = $2 ORDER BY t.name",
            );
            select.bind(task_id).bind(self.tenant).fetch_all(pool).await
        })?))
    }

    pub async fn task_file(self, task_id: &str, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(on_db!(&self.store.read, |pool| {
            sqlx::query_scalar(sql!(
                "SELECT content FROM files WHERE id = (SELECT file_id FROM " lineage " JOIN task_files ON task_id = member
                                                       WHERE tenant = $2 AND name = $3 ORDER BY turn DESC LIMIT 1)"
            ))
            .bind(task_id)
            .bind(self.tenant)
            .bind(name)
            .fetch_optional(pool)
            .await
        })?)
    }

    /// Other tasks keep the file that it replaces.
    pub async fn write_file(self, task_id: &str, name: &str, content: &[u8]) -> Result<()> {
        let file = new_file(name, content);
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let replaced: Option<String> = sqlx::query_scalar(
                "DELETE FROM task_files WHERE task_id = $1 AND name = $2 AND tenant = $3 RETURNING file_id",
            )
            .bind(task_id)
            .bind(name)
            .bind(self.tenant)
            .fetch_optional(&mut *transaction)
            .await?;
            let drop_replaced = sqlx::query(sql!("DELETE FROM files WHERE id = $1 AND " unattached));
            drop_replaced.bind(replaced).execute(&mut *transaction).await?;
            add_file!(file, self.tenant, content, None::<&str>).execute(&mut *transaction).await?;
            sqlx::query("INSERT INTO task_files (task_id, tenant, name, file_id) VALUES ($1, $2, $3, $4)")
                .bind(task_id)
                .bind(self.tenant)
                .bind(name)
                .bind(&file.id)
                .execute(&mut *transaction)
                .await?;
            Ok(transaction.commit().await?)
        })
    }

    pub async fn whole_result(self, task_id: &str, fingerprint: &str) -> Result<Option<String>> {
        let stored: Option<String> = on_db!(&self.store.read, |pool| {
            sqlx::query_scalar(sql!("SELECT body FROM " lineage " JOIN results ON task_id = member WHERE tenant = $2 AND fingerprint = $3 LIMIT 1"))
                .bind(task_id)
                .bind(self.tenant)
                .bind(fingerprint.replace('\0', ""))
                .fetch_optional(pool)
                .await
        })?;
        stored.map(|stored| cost::process(stored.len(), || super::parse(&stored))).transpose()
    }
}

impl Store {
    /// As an upload of no tenant, so that one which a crash leaves behind goes with the other unattached ones.
    pub(in crate::store) async fn store_and_delete(&self, content: &[u8]) -> Result<()> {
        let file = self.of("").upload("probe", content, None).await?;
        Ok(on_db!(&self.write, |pool| {
            sqlx::query("DELETE FROM files WHERE id = $1").bind(&file.id).execute(pool).await.map(drop)
        })?)
    }

    pub async fn delete_unattached(&self, before: Time) -> Result<()> {
        const DELETE: &str = sql!("DELETE FROM files WHERE created_at < $1 AND " unattached);
        Ok(on_db!(&self.write, |pool| sqlx::query(DELETE).bind(before.0).execute(pool).await.map(drop))?)
    }
}
