-- Valir's outbox, for SQLite 3.37 or later.

-- One row, which the first relay writes. It tells this outbox from others in the same namespace.
CREATE TABLE IF NOT EXISTS valir_outbox_identity (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    id  TEXT NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS valir_outbox (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace  TEXT NOT NULL,
    id         TEXT NOT NULL,
    format     INTEGER NOT NULL,
    size       INTEGER NOT NULL,
    parcel     BLOB NOT NULL,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now')),
    marked     INTEGER NOT NULL DEFAULT FALSE,
    error      TEXT
) STRICT;

CREATE INDEX IF NOT EXISTS valir_outbox_line ON valir_outbox (namespace, marked, seq);
