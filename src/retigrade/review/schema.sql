-- The record, version 1. docs/review.md describes it.

CREATE TABLE about (task TEXT NOT NULL);

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    photograph INTEGER NOT NULL,
    kind TEXT NOT NULL,
    grader TEXT,
    model TEXT NOT NULL,
    old TEXT NOT NULL,
    new TEXT NOT NULL
);
CREATE INDEX events_by_photograph ON events (photograph);

CREATE TRIGGER events_are_never_changed BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;

CREATE TRIGGER events_are_never_deleted BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;

-- REPLACE deletes a row without firing the trigger above.
CREATE TRIGGER events_are_never_replaced BEFORE INSERT ON events
WHEN EXISTS (SELECT 1 FROM events WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;

-- The two tables below hold the sum of the events, and change in the same transaction.

CREATE TABLE photographs (
    id INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    visit INTEGER,
    stamp TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX photographs_by_visit ON photographs (visit);
CREATE INDEX photographs_by_content ON photographs (sha256);

CREATE TABLE visits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    patient TEXT,
    date TEXT NOT NULL,
    rank INTEGER,
    p_refer REAL,
    done INTEGER,
    words TEXT,
    summary TEXT,
    UNIQUE (patient, date)
);
-- It holds all that a search reads, in the worklist's order.
CREATE INDEX visits_by_priority ON visits (rank, p_refer DESC, date, id, done, words);
CREATE INDEX visits_by_state ON visits (done, rank);
