CREATE TABLE IF NOT EXISTS products (
    tenant TEXT NOT NULL,
    sku    TEXT NOT NULL,
    cents  INTEGER NOT NULL,
    stock  INTEGER NOT NULL,
    PRIMARY KEY (tenant, sku)
);

CREATE TABLE IF NOT EXISTS catalogs (
    tenant TEXT PRIMARY KEY,
    page   TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS orders (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant   TEXT NOT NULL,
    sku      TEXT NOT NULL,
    quantity INTEGER NOT NULL,
    cents    INTEGER NOT NULL,
    email    TEXT NOT NULL,
    card     TEXT NOT NULL,
    status   TEXT NOT NULL CHECK (status IN ('placed', 'paid', 'shipped', 'cancelled'))
);
