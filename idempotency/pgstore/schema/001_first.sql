-- A `record` is the truth, in the form of package codec. The other columns only find it.
-- An integer named after a field is a term: a checksum of its text (see terms.go). Only positive terms are indexed.

CREATE TABLE toolgate_chains (
    id      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name    text    NOT NULL UNIQUE,
    seq     bigint  NOT NULL DEFAULT 0,
    hash    bytea   NOT NULL DEFAULT '',
    voucher text    NOT NULL DEFAULT '' -- the reason in the latest entry that says how far the chain was pruned
);

-- Open calls come and go here, so that toolgate_calls and its indexes take one insert a call.
CREATE TABLE toolgate_open_calls (
    id       bytea PRIMARY KEY,
    agent    integer NOT NULL,
    tool     integer NOT NULL,
    run      integer NOT NULL,
    key      integer NOT NULL,
    status   integer NOT NULL,
    code     integer NOT NULL,
    same     bigint  NOT NULL,
    identity bigint  NOT NULL,
    due      timestamptz,
    awaiting boolean NOT NULL,
    marks    bytea   NOT NULL, -- the keys of its rows in toolgate_marks
    record   bytea   NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
CREATE INDEX ON toolgate_open_calls (same) WHERE same > 0;
CREATE INDEX ON toolgate_open_calls (identity) WHERE identity > 0;
CREATE INDEX ON toolgate_open_calls (due) WHERE due IS NOT NULL;

CREATE TABLE toolgate_calls (
    id        bytea PRIMARY KEY,
    agent     integer NOT NULL,
    tool      integer NOT NULL,
    run       integer NOT NULL,
    key       integer NOT NULL,
    status    integer NOT NULL,
    code      integer NOT NULL,
    read_size integer NOT NULL, -- the largest payload of a read
    ended     timestamptz,
    written   timestamptz NOT NULL,
    marks     bytea   NOT NULL,
    record    bytea   NOT NULL
);
CREATE INDEX ON toolgate_calls (agent, id) WHERE agent > 0;
CREATE INDEX ON toolgate_calls (tool, id) WHERE tool > 0;
CREATE INDEX ON toolgate_calls (run, id) WHERE run > 0;
CREATE INDEX ON toolgate_calls (key, id) WHERE key > 0;
CREATE INDEX ON toolgate_calls (status, id) WHERE status > 0;
CREATE INDEX ON toolgate_calls (code, id) WHERE code > 0;
CREATE INDEX ON toolgate_calls (read_size, ended) WHERE read_size > 0;

CREATE VIEW toolgate_all_calls AS
    SELECT id, agent, tool, run, key, status, code, marks, record, true AS open FROM toolgate_open_calls
    UNION ALL
    SELECT id, agent, tool, run, key, status, code, marks, record, false FROM toolgate_calls;

-- Each batch draws a range of ranks while it holds its locks, so their order owes nothing to a clock.
-- An imported store's ranks are zero and below.
CREATE SEQUENCE toolgate_ranks INCREMENT 65536;

CREATE TABLE toolgate_marks (
    mark uuid,
    rank bigint,
    call bytea NOT NULL,
    PRIMARY KEY (mark, rank)
);

CREATE TABLE toolgate_runs (
    id       bytea PRIMARY KEY,
    agent    integer NOT NULL,
    name     integer NOT NULL,
    position bytea   NOT NULL, -- when it was written, and its id
    record   bytea   NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX ON toolgate_runs (position);
CREATE INDEX ON toolgate_runs (name, position) WHERE name > 0;

CREATE TABLE toolgate_entries (
    kind     integer NOT NULL,
    actor    integer NOT NULL,
    agent    integer NOT NULL,
    tool     integer NOT NULL,
    run      integer NOT NULL,
    key      integer NOT NULL,
    status   integer NOT NULL,
    code     integer NOT NULL,
    position bytea PRIMARY KEY, -- its time, chain and number
    call     bytea,
    record   bytea   NOT NULL
);
CREATE INDEX ON toolgate_entries (call, position) WHERE call IS NOT NULL;
CREATE INDEX ON toolgate_entries (kind, position) WHERE kind > 0;
CREATE INDEX ON toolgate_entries (actor, position) WHERE actor > 0;
CREATE INDEX ON toolgate_entries (agent, position) WHERE agent > 0;
CREATE INDEX ON toolgate_entries (tool, position) WHERE tool > 0;
CREATE INDEX ON toolgate_entries (run, position) WHERE run > 0;
CREATE INDEX ON toolgate_entries (key, position) WHERE key > 0;
CREATE INDEX ON toolgate_entries (status, position) WHERE status > 0;
CREATE INDEX ON toolgate_entries (code, position) WHERE code > 0;

-- An agent that acts on its own call is indexed once, as the agent.
CREATE VIEW toolgate_entries_by_actor AS
    SELECT * FROM (
        SELECT actor AS found_by, false AS as_agent, * FROM toolgate_entries
        UNION ALL
        SELECT agent, true, * FROM toolgate_entries) either
    WHERE as_agent = (actor < 0);

-- An entry that was written with its call is found through the call's key.
CREATE VIEW toolgate_entries_by_key AS
    SELECT key AS found_by, * FROM toolgate_entries
    UNION ALL
    SELECT calls.key, entries.* FROM toolgate_all_calls calls,
        LATERAL (SELECT * FROM toolgate_entries WHERE call = calls.id AND key < 0 OFFSET 0) entries
    WHERE calls.id > ''; -- so that the open calls are read by their index, which skips dead rows

CREATE TABLE toolgate_settings (
    id    bytea PRIMARY KEY,
    kind  bytea NOT NULL,
    name  bytea NOT NULL,
    value bytea NOT NULL
);

CREATE TABLE toolgate_revision (settings bigint NOT NULL);
INSERT INTO toolgate_revision VALUES (0);
