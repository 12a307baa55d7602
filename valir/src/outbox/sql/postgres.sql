-- Valir's outbox, for PostgreSQL 14 or later.

-- One row, which the first relay writes. It tells this outbox from others in the same namespace.
CREATE TABLE IF NOT EXISTS valir_outbox_identity (
    one BIGINT PRIMARY KEY CHECK (one = 1),
    id  TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS valir_outbox (
    seq        BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace  TEXT COLLATE "C" NOT NULL, -- as the relay compares it, so that the index applies
    id         TEXT NOT NULL,
    format     BIGINT NOT NULL,
    size       BIGINT NOT NULL,
    parcel     BYTEA NOT NULL,
    created_at TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    marked     BOOLEAN NOT NULL DEFAULT FALSE,
    error      TEXT
);

CREATE INDEX IF NOT EXISTS valir_outbox_line ON valir_outbox (namespace, marked, seq);

CREATE OR REPLACE FUNCTION valir_outbox_notify() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY valir_outbox;
    RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER valir_outbox_notify AFTER INSERT ON valir_outbox
    FOR EACH STATEMENT EXECUTE FUNCTION valir_outbox_notify();
