-- The record, version 2. docs/record.md describes it. Version 1 has the same `about` and `events`.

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

-- Who opened or exported what. `event` is the latest one at that time.
CREATE TABLE accesses (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    who TEXT,
    means TEXT NOT NULL,
    what TEXT NOT NULL,
    visit INTEGER,
    patient TEXT,
    event INTEGER NOT NULL
);
CREATE INDEX accesses_of_visit ON accesses (visit, who, at);

CREATE TRIGGER accesses_are_never_changed BEFORE UPDATE ON accesses
BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;

CREATE TRIGGER accesses_are_never_deleted BEFORE DELETE ON accesses
BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;

CREATE TRIGGER accesses_are_never_replaced BEFORE INSERT ON accesses
WHEN EXISTS (SELECT 1 FROM accesses WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;

-- Files that were sent and refused, and files in the folder that a grader knows to be no pictures.
CREATE TABLE refusals (name TEXT PRIMARY KEY, why TEXT NOT NULL, at TEXT NOT NULL);
CREATE TABLE known_clutter (name TEXT PRIMARY KEY);

-- The digest of each visit's letter when it was last printed in a batch.
CREATE TABLE printed (visit INTEGER PRIMARY KEY, letter TEXT NOT NULL);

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
    aside_under TEXT,  -- likewise, of its own patient while it is set aside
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
CREATE INDEX photographs_set_aside ON photographs (aside_under) WHERE aside_under IS NOT NULL;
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
    done_for TEXT,  -- the graders who can do no more in it, as a JSON list
    held INTEGER,
    owed INTEGER,  -- the patient has to come back for photographs
    letter TEXT,
    words TEXT,
    summary TEXT,
    changed INTEGER  -- the latest event when it was stored
);
CREATE INDEX visits_of_patient ON visits (filed_under);
-- It holds all that a search reads, in the worklist's order.
CREATE INDEX visits_in_order ON visits
(rank, p_refer DESC, date, id, done, outcome, last_date, done_for, owed, letter, words);
CREATE INDEX visits_of_state ON visits (done, outcome);
CREATE INDEX visits_by_change ON visits (changed);
CREATE INDEX visits_held ON visits (held) WHERE held;
CREATE INDEX visits_owed ON visits (owed) WHERE owed;
