-- Valir's outbox, for MySQL 8.0.13 or later, and MariaDB.

-- One row, which the first relay writes. It tells this outbox from others in the same namespace.
CREATE TABLE IF NOT EXISTS valir_outbox_identity (
    one BIGINT PRIMARY KEY CHECK (one = 1),
    id  VARCHAR(32) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;

CREATE TABLE IF NOT EXISTS valir_outbox (
    seq        BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    namespace  VARBINARY(256) NOT NULL,
    id         VARCHAR(32) NOT NULL,
    format     BIGINT NOT NULL,
    size       BIGINT NOT NULL,
    parcel     LONGBLOB NOT NULL,
    created_at DATETIME(6) NOT NULL DEFAULT (UTC_TIMESTAMP(6)),
    marked     BOOLEAN NOT NULL DEFAULT FALSE,
    error      TEXT,
    INDEX valir_outbox_line (namespace, marked, seq)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
