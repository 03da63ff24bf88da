-- The record, version 2. docs/review.md describes it. Version 1 has the same `about` and `events`.

CREATE TABLE IF NOT EXISTS about (task TEXT NOT NULL);

CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    photograph INTEGER NOT NULL,
    kind TEXT NOT NULL,
    grader TEXT,
    model TEXT NOT NULL,
    old TEXT NOT NULL,
    new TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_photograph ON events (photograph);

CREATE TRIGGER IF NOT EXISTS events_are_never_changed BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;

CREATE TRIGGER IF NOT EXISTS events_are_never_deleted BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;

-- REPLACE deletes a row without firing the trigger above.
CREATE TRIGGER IF NOT EXISTS events_are_never_replaced BEFORE INSERT ON events
WHEN EXISTS (SELECT 1 FROM events WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;

-- The files in the served folder, each with its size and times when it last held that photograph.
-- A name need not be valid Unicode, so paths are bytes.
CREATE TABLE files (
    path BLOB PRIMARY KEY,
    stamp TEXT NOT NULL,
    photograph INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX files_by_photograph ON files (photograph);

-- The roster's stamp or the pattern with which those files were last named.
CREATE TABLE naming (stamp TEXT NOT NULL);

-- The tables below hold the sum of the events, and change in the same transaction.

CREATE TABLE photographs (
    id INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    arrival INTEGER NOT NULL,
    visit INTEGER,
    sha256 TEXT NOT NULL,
    path BLOB NOT NULL,
    filed_under TEXT,  -- shared by all photographs whose visits are found together; null if void
    other_patient TEXT,  -- likewise, of the patient whose it may be instead
    fingerprint INTEGER NOT NULL,
    is_copy INTEGER NOT NULL,
    model_decision TEXT NOT NULL,
    blinded INTEGER NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX photographs_of_visit ON photographs (visit);
CREATE INDEX photographs_of_content ON photographs (sha256);
CREATE INDEX photographs_of_path ON photographs (path);
CREATE INDEX photographs_of_patient ON photographs (filed_under);
CREATE INDEX photographs_of_other_patient ON photographs (other_patient)
WHERE other_patient IS NOT NULL;
CREATE INDEX photographs_of_fingerprint ON photographs (fingerprint, is_copy);

CREATE TABLE fingerprints (id INTEGER PRIMARY KEY, bits TEXT NOT NULL UNIQUE);
CREATE TABLE bands (
    band INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,
    PRIMARY KEY (band, fingerprint)
) WITHOUT ROWID;

CREATE TABLE visits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    filed_under TEXT NOT NULL,
    date TEXT,
    last_date TEXT,
    rank INTEGER,
    outcome TEXT,
    p_refer REAL,
    done INTEGER,
    words TEXT,
    summary TEXT
);
CREATE INDEX visits_of_patient ON visits (filed_under);
-- It holds all that a search reads, in the worklist's order.
CREATE INDEX visits_in_order ON visits
(rank, p_refer DESC, date, id, done, outcome, last_date, words);
CREATE INDEX visits_of_state ON visits (done, outcome);
