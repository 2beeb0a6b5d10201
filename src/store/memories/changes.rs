//! Adding, editing and erasing memories. Each change first takes the user's head, so changes take turns.

use dalsegno_core::{Time, json};

use super::{Embedding, Memory, NewMemory, Row, columns, memory};
use crate::{
    clock,
    store::{Job, JobKind, Result, TenantStore, jobs::delete_job, on_db, sql},
};

const RECOUNT: &str = "UPDATE memory_heads SET memories = $3 WHERE tenant = $1 AND user_id = $2";
const DROP_HEAD: &str = "DELETE FROM memory_heads WHERE tenant = $1 AND user_id = $2";

/// What is `None` stays as it is.
pub struct MemoryEdit {
    pub text: Option<String>,
    pub tags: Option<Vec<String>>,
    pub untrusted: Option<bool>,
    /// Nothing is changed unless this is the memory's `updated_at`.
    pub if_updated_at: Option<Time>,
}

/// Locks the user's head and reserves `$changes` revisions. Gives the last of them, and the number of memories.
macro_rules! take_head {
    ($transaction:expr, $tenant:expr, $user:expr, $changes:expr) => {
        sqlx::query_as::<_, (i64, i64)>(
            "INSERT INTO memory_heads (tenant, user_id, generation, revision, memories) VALUES ($1, $2, $3, $4, 0)
             ON CONFLICT (tenant, user_id) DO UPDATE SET revision = memory_heads.revision + $4
             RETURNING revision, memories",
        )
        .bind($tenant)
        .bind($user)
        .bind(uuid::Uuid::now_v7().to_string())
        .bind($changes as i64)
        .fetch_one(&mut *$transaction)
        .await?
    };
}
pub(super) use take_head;

impl TenantStore<'_> {
    /// Gives the stored memory, which is an older one if that has the same id or text.
    /// `None`, with nothing changed, if the user would have more than `most`.
    pub async fn add_memory(
        self,
        new: &NewMemory,
        embedding: Option<&Embedding>,
        most: usize,
    ) -> Result<Option<Memory>> {
        const BY_ID: &str = sql!("SELECT " columns " FROM memories WHERE tenant || '' = $1 AND id = $2");
        const BY_TEXT: &str =
            sql!("SELECT " columns " FROM memories WHERE tenant = $1 AND user_id = $2 AND digest = $3 AND text = $4");
        const REPLACE: &str =
            "DELETE FROM memories WHERE tenant || '' = $1 AND id = $3 AND user_id || '' = $2 AND (untrusted OR NOT $4)";
        const INSERT: &str = sql!(
            "INSERT INTO memories (tenant, " columns ", ordinal, revision, digest, embedder, embedding)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8, $9, $9, $10, $11, $12) RETURNING " columns
        );
        let (user, digest) = (&new.user, json::fingerprint(&new.text));
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let (revision, mut count) = take_head!(transaction, self.tenant, user, 1);
            let repeated =
                sqlx::query_as(BY_ID).bind(self.tenant).bind(&new.id).fetch_optional(&mut *transaction).await?;
            if let Some(row) = repeated {
                return memory(row).map(Some);
            }
            let twin = sqlx::query_as(BY_TEXT).bind(self.tenant).bind(user).bind(&digest).bind(&new.text);
            let stored = match twin.fetch_optional(&mut *transaction).await? {
                Some(row) => memory(row)?,
                None => {
                    count += 1;
                    let insert = sqlx::query_as(INSERT)
                        .bind(self.tenant)
                        .bind(&new.id)
                        .bind(user)
                        .bind(&new.text)
                        .bind(json::text(&new.tags))
                        .bind(new.untrusted)
                        .bind(&new.task_id)
                        .bind(clock::now().0)
                        .bind(revision)
                        .bind(&digest)
                        .bind(embedding.map(|embedding| &embedding.embedder))
                        .bind(embedding.map(|embedding| pack(&embedding.vector)));
                    memory(insert.fetch_one(&mut *transaction).await?)?
                }
            };
            if let Some(outdated) = new.replaces.as_ref().filter(|id| **id != stored.id && !id.contains('\0')) {
                let is_untrusted = new.untrusted || stored.untrusted;
                let replace = sqlx::query(REPLACE).bind(self.tenant).bind(user).bind(outdated).bind(is_untrusted);
                count -= replace.execute(&mut *transaction).await?.rows_affected() as i64;
            }
            if count > most as i64 {
                return Ok(None);
            }
            sqlx::query(RECOUNT).bind(self.tenant).bind(user).bind(count).execute(&mut *transaction).await?;
            transaction.commit().await?;
            Ok(Some(stored))
        })
    }

    /// `embedding` is that of the new text. A new text without one drops the old vector.
    pub async fn edit_memory(
        self,
        old: &Memory,
        edit: &MemoryEdit,
        embedding: Option<&Embedding>,
    ) -> Result<Option<Memory>> {
        const UPDATE: &str = sql!(
            "UPDATE memories SET revision = $4, updated_at = CASE WHEN updated_at < $5 THEN $5 ELSE updated_at + 1 END,
                text = coalesce($6, text), digest = coalesce($7, digest),
                tags = coalesce($8, tags), untrusted = coalesce($9, untrusted),
                embedder = CASE WHEN $6 IS NULL THEN embedder ELSE $10 END,
                embedding = CASE WHEN $6 IS NULL THEN embedding ELSE $11 END
             WHERE tenant || '' = $1 AND id = $3 AND user_id || '' = $2 AND updated_at = coalesce($12, updated_at)
             RETURNING " columns
        );
        on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let (revision, _) = take_head!(transaction, self.tenant, &old.user, 1);
            let edited: Option<Row> = sqlx::query_as(UPDATE)
                .bind(self.tenant)
                .bind(&old.user)
                .bind(&old.id)
                .bind(revision)
                .bind(clock::now().0)
                .bind(&edit.text)
                .bind(edit.text.as_ref().map(json::fingerprint))
                .bind(edit.tags.as_ref().map(json::text))
                .bind(edit.untrusted)
                .bind(embedding.map(|embedding| &embedding.embedder))
                .bind(embedding.map(|embedding| pack(&embedding.vector)))
                .bind(edit.if_updated_at.map(|at| at.0))
                .fetch_optional(&mut *transaction)
                .await?;
            let Some(edited) = edited else { return Ok(None) };
            transaction.commit().await?;
            memory(edited).map(Some)
        })
    }

    /// Erases the memory `id`, or else all of the user's, and returns how many went. The user's name goes with the last.
    pub async fn erase_memories(self, user: &str, id: Option<&str>) -> Result<u64> {
        const ONE: &str = "DELETE FROM memories WHERE tenant || '' = $1 AND id = $3 AND user_id || '' = $2";
        const ALL: &str = "DELETE FROM memories WHERE tenant = $1 AND user_id = $2";
        let erased = on_db!(&self.store.write, |pool| {
            let mut transaction = pool.begin_with(BEGIN).await?;
            let (_, count) = take_head!(transaction, self.tenant, user, 1);
            let delete = match id {
                Some(id) => sqlx::query(ONE).bind(self.tenant).bind(user).bind(id),
                None => sqlx::query(ALL).bind(self.tenant).bind(user),
            };
            let erased = delete.execute(&mut *transaction).await?.rows_affected();
            if erased == 0 {
                return Ok(0);
            }
            let settle = match count - erased as i64 {
                left @ 1.. => sqlx::query(RECOUNT).bind(self.tenant).bind(user).bind(left),
                _ => {
                    let job = Job::new(JobKind::Embed, self.tenant, user);
                    delete_job!(job).execute(&mut *transaction).await?;
                    sqlx::query(DROP_HEAD).bind(self.tenant).bind(user)
                }
            };
            settle.execute(&mut *transaction).await?;
            transaction.commit().await?;
            erased
        });
        self.store.scrub_erased().await?;
        Ok(erased)
    }
}
