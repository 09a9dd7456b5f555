-- Written for PostgreSQL. SQLite gets INTEGER for BIGINT, and BLOB for BYTEA.

-- One row, which every writer locks first.
CREATE TABLE aspectd_state (revision BIGINT NOT NULL, last_review BIGINT NOT NULL, taxonomy TEXT NOT NULL);
INSERT INTO aspectd_state VALUES (0, 0, '{}');

CREATE TABLE aspectd_reviews (
    id BIGINT PRIMARY KEY,
    identity BYTEA NOT NULL UNIQUE,
    key_hash BIGINT NOT NULL,
    is_corrected BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX aspectd_reviews_by_key ON aspectd_reviews (key_hash) WHERE key_hash <> 0;
CREATE INDEX aspectd_reviews_corrected ON aspectd_reviews (id) WHERE is_corrected <> 0;

-- What keeps a repeat or a replay from undoing an edit or a deletion.
CREATE TABLE aspectd_superseded (event BIGINT PRIMARY KEY);
CREATE TABLE aspectd_tombstones (key_hash BIGINT PRIMARY KEY, source TEXT NOT NULL);
CREATE TABLE aspectd_positions (
    stream TEXT NOT NULL,
    part BIGINT NOT NULL,
    next_offset BIGINT NOT NULL,
    PRIMARY KEY (stream, part)
);

-- The rest follows from the reviews, and makes questions quick.
CREATE TABLE aspectd_words (id BIGINT PRIMARY KEY, words TEXT NOT NULL);
CREATE TABLE aspectd_blocks (id BIGINT PRIMARY KEY, stamp BIGINT NOT NULL, facts BYTEA NOT NULL);
CREATE TABLE aspectd_tags (
    id BIGINT PRIMARY KEY,
    hash BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    uses BIGINT NOT NULL
);
CREATE INDEX aspectd_tags_by_hash ON aspectd_tags (hash);
CREATE INDEX aspectd_tags_by_name ON aspectd_tags (kind, name);
CREATE TABLE aspectd_free_tags (id BIGINT PRIMARY KEY);
