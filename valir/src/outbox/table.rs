//! The statements on one namespace's rows. Each commits by itself, so a relay holds no lock.

use std::{fmt::Write as _, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{MarkedRow, Stats, database::Database};
use crate::model::{Block, Error, JobId};

/// From 1,000 values on, MariaDB turns a list into a table, and may scan the outbox to join it.
const PAGE_ROWS: usize = 990;
/// A page ends with the row that takes it past this.
const PAGE_BYTES: i64 = 4 << 20;
const MOST_MARKED: usize = 100;

pub(super) async fn migrate(database: &dyn Database) -> Result<(), Error> {
    match probe(database).await {
        Err(Error::NoOutbox) => {
            let dialect = database.dialect();
            database.execute([dialect.schema_lock, dialect.schema].concat()).await.map(drop)
        }
        found => found,
    }
}

async fn probe(database: &dyn Database) -> Result<(), Error> {
    let sql = "SELECT 1 FROM valir_outbox, valir_outbox_identity WHERE 1 = 0";
    database.query(sql.into()).await.map(drop)
}

#[derive(Clone)]
pub(super) struct Table {
    pub database: Arc<dyn Database>,
    /// As a literal.
    namespace: String,
}

pub(super) struct Glance {
    /// What stores know this outbox by.
    pub identity: String,
    pub has_rows: bool,
}

pub(super) struct Page {
    pub rows: Vec<Row>,
    pub is_last: bool,
}

pub(super) struct Row {
    pub seq: i64,
    pub id: Result<JobId, Error>,
    pub format: i64,
    pub parcel: Vec<u8>,
}

/// Rows that a store has taken. It has their ids as well, since a `seq` can be given out again
/// after a restore or a `TRUNCATE`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Receipt(pub Vec<(i64, [u8; 16])>);

impl Table {
    pub fn new(database: Arc<dyn Database>, namespace: &str) -> Self {
        Self { namespace: literal(&*database, namespace), database }
    }

    pub async fn probe(&self) -> Result<(), Error> {
        probe(&*self.database).await
    }

    pub async fn glance(&self) -> Result<Glance, Error> {
        let first = self.first("seq", "FALSE", 1);
        let sql = format!("SELECT id, COALESCE(({first}), 0) FROM valir_outbox_identity");
        loop {
            if let Some(row) = self.database.query(sql.clone()).await?.first() {
                return Ok(Glance { identity: row.text(0)?.into(), has_rows: row.number(1)? != 0 });
            }
            let (id, unless_taken) = (JobId::new(), self.database.dialect().unless_taken);
            let name =
                format!("INSERT INTO valir_outbox_identity VALUES (1, '{id}') {unless_taken}");
            self.database.execute(name).await?;
        }
    }

    /// Always from the front, since a row may commit after those that follow it.
    pub async fn page(&self) -> Result<Page, Error> {
        let sizes = self.database.query(self.first("seq, size", "FALSE", PAGE_ROWS)).await?;
        let (mut seqs, mut room) = (Vec::with_capacity(sizes.len()), PAGE_BYTES);
        for row in &sizes {
            seqs.push(row.number(0)?);
            room = room.saturating_sub(row.number(1)?);
            if room <= 0 {
                break;
            }
        }
        let is_last = room > 0 && sizes.len() < PAGE_ROWS;
        if seqs.is_empty() {
            return Ok(Page { rows: Vec::new(), is_last });
        }

        let (seqs, mut rows) = (list(seqs), Vec::with_capacity(sizes.len()));
        let sql = format!("SELECT seq, id, format, parcel FROM valir_outbox WHERE seq IN ({seqs})");
        for row in
            self.database.query([self.database.dialect().before_bytes, &sql].concat()).await?
        {
            let (seq, id) = (row.number(0)?, read_id(row.text(1)?));
            rows.push(Row { seq, id, format: row.number(2)?, parcel: row.bytes(3)? });
        }
        rows.sort_unstable_by_key(|row| row.seq);
        Ok(Page { rows, is_last })
    }

    pub async fn delete(&self, Receipt(rows): &Receipt) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let seqs = list(rows.iter().map(|(seq, _)| seq));
        let ids = list(rows.iter().map(|(_, id)| format!("'{}'", JobId::from_bytes(*id))));
        let delete = self.database.dialect().delete;
        let sql = format!("{delete} WHERE seq IN ({seqs}) AND id IN ({ids})");
        self.database.execute(sql).await.map(drop)
    }

    pub async fn mark(&self, seq: i64, error: &Error) -> Result<(), Error> {
        // PostgreSQL's text has no NUL.
        let error = literal(&*self.database, &error.to_string().replace('\0', "\\0"));
        let sql =
            format!("UPDATE valir_outbox SET marked = TRUE, error = {error} WHERE seq = {seq}");
        self.database.execute(sql).await.map(drop)
    }

    pub async fn unmark(&self) -> Result<u64, Error> {
        let marked = self.line("TRUE");
        let sql = format!("UPDATE valir_outbox SET marked = FALSE, error = NULL WHERE {marked}");
        self.database.execute(sql).await
    }

    pub async fn marked(&self) -> Result<Vec<MarkedRow>, Error> {
        let sql = self.first("seq, id, COALESCE(error, '')", "TRUE", MOST_MARKED);
        let rows = self.database.query(sql).await?;
        rows.iter()
            .map(|row| {
                let (seq, id) = (row.number(0)?, row.text(1)?.parse().ok());
                Ok(MarkedRow { seq, id, error: row.text(2)?.into() })
            })
            .collect()
    }

    pub async fn stats(&self) -> Result<Stats, Error> {
        let (age, marked) =
            (self.first(self.database.dialect().age, "FALSE", 1), self.line("TRUE"));
        let sql = format!("SELECT COALESCE(({age}), 0), COUNT(*) FROM valir_outbox WHERE {marked}");
        let rows = self.database.query(sql).await?;
        let number = |column| {
            let number = rows.first().map_or(Ok(0), |row| row.number(column));
            number.map(|number| u64::try_from(number).unwrap_or(0))
        };
        Ok(Stats { lag: Duration::from_micros(number(0)?), marked: number(1)? })
    }

    fn line(&self, marked: &str) -> String {
        format!("namespace = {} AND marked = {marked}", self.namespace)
    }

    fn first(&self, columns: &str, marked: &str, rows: usize) -> String {
        let (line, (open, close)) = (self.line(marked), self.database.dialect().limit);
        format!(
            "SELECT {columns} FROM valir_outbox WHERE {line} ORDER BY seq LIMIT {open}{rows}{close}"
        )
    }
}

/// Only as a writer spells it, or the row could not be deleted; and of no pack.
fn read_id(text: &str) -> Result<JobId, Error> {
    let is_sound = |id: &JobId| {
        let (block, index) = Block::of(*id);
        (block.size(), index) == (0, 0) && id.to_string() == text
    };
    let damaged = || Error::Decode { what: "the row's id".into(), cause: "it is damaged".into() };
    text.parse().ok().filter(is_sound).ok_or_else(damaged)
}

fn literal(database: &dyn Database, text: &str) -> String {
    let (open, close) = database.dialect().text;
    let mut literal = open.to_owned();
    for byte in text.bytes() {
        let _infallible = write!(literal, "{byte:02x}");
    }
    literal + close
}

fn list(values: impl IntoIterator<Item: ToString>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}
