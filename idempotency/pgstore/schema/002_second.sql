ALTER TABLE toolgate_marks RENAME TO toolgate_index;
ALTER TABLE toolgate_index RENAME mark TO index_key;
ALTER TABLE toolgate_open_calls RENAME marks TO index_keys;
ALTER TABLE toolgate_calls RENAME marks TO index_keys;
ALTER TABLE toolgate_chains RENAME voucher TO prune_marker;

-- An open call is found by its OpenKeys. Most have one, in `twin`, and the rest have rows in toolgate_more_twins.
ALTER TABLE toolgate_open_calls
    DROP COLUMN same,
    DROP COLUMN identity,
    ADD COLUMN twin     bigint  NOT NULL DEFAULT 0,
    ADD COLUMN for_user integer NOT NULL DEFAULT 0;
CREATE INDEX ON toolgate_open_calls (twin) WHERE twin > 0;

CREATE TABLE toolgate_more_twins (
    twin bigint,
    call bytea,
    PRIMARY KEY (twin, call)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
        autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);

ALTER TABLE toolgate_calls
    ADD COLUMN for_user   integer NOT NULL DEFAULT 0,
    ADD COLUMN keep_until timestamptz; -- null in a row from format 1
CREATE INDEX ON toolgate_calls (for_user, id) WHERE for_user > 0;

-- Each kind of background work has its own queue, in which each tool has its turn.
ALTER TABLE toolgate_open_calls ADD COLUMN queue integer NOT NULL DEFAULT 0;
DROP INDEX toolgate_open_calls_due_idx;
CREATE INDEX ON toolgate_open_calls (queue, tool, due) WHERE due IS NOT NULL;

-- As read_size, for other calls. It is 0 for a small one, which then needs no place in the index.
ALTER TABLE toolgate_calls ADD COLUMN write_size integer NOT NULL DEFAULT 0;
UPDATE toolgate_calls SET write_size = octet_length(record) WHERE read_size = 0 AND octet_length(record) > 4096;
CREATE INDEX ON toolgate_calls (write_size, ended) WHERE write_size > 0;

-- Large arguments and results, which their records name by digest. A text is stored before the change that names it.
CREATE TABLE toolgate_texts (
    call   bytea,
    digest bytea,
    stored timestamptz, -- null once its call is known to have been written
    text   bytea NOT NULL,
    PRIMARY KEY (call, digest)
);
ALTER TABLE toolgate_texts ALTER text SET STORAGE EXTERNAL; -- compressing it would take longer than writing it
CREATE INDEX ON toolgate_texts (stored) WHERE stored IS NOT NULL;

ALTER TABLE toolgate_runs ADD COLUMN for_user integer NOT NULL DEFAULT 0;
CREATE INDEX ON toolgate_runs (for_user, position) WHERE for_user > 0;

ALTER TABLE toolgate_entries ADD COLUMN for_user integer NOT NULL DEFAULT 0;
CREATE INDEX ON toolgate_entries (for_user, position) WHERE for_user > 0;

-- A node has departed if it is not `cleared` and nobody holds its presence lock or `caught_up` is old (see departure.go).
ALTER TABLE toolgate_chains
    ADD COLUMN cleared           boolean NOT NULL DEFAULT true,
    ADD COLUMN last_entry        timestamptz,
    ADD COLUMN delivered_through timestamptz,
    ADD COLUMN undelivered       text[],
    ADD COLUMN caught_up         timestamptz,
    ADD COLUMN needs_since       timestamptz;
CREATE INDEX ON toolgate_chains (id) WHERE NOT cleared;

-- These columns and toolgate_call_list are for operators. The integers of the same names are terms, for the indexes.
ALTER TABLE toolgate_open_calls
    ADD COLUMN tool_name text, ADD COLUMN agent_name text, ADD COLUMN user_name text,
    ADD COLUMN status_name text, ADD COLUMN code_name text;
ALTER TABLE toolgate_calls
    ADD COLUMN tool_name text, ADD COLUMN agent_name text, ADD COLUMN user_name text,
    ADD COLUMN status_name text, ADD COLUMN code_name text;

-- An id is 120 bits, written five at a time. Its first 56 are the microseconds at which the call was made.
CREATE VIEW toolgate_call_list AS
    SELECT 'c_' || (SELECT string_agg(substr('0123456789abcdefghjkmnpqrstvwxyz',
                                             digit::bit(5)::integer + 1, 1), '' ORDER BY at)
                    FROM generate_series(1, 120, 5) at, substring(bits FROM at FOR 5) digit) AS id,
           tool_name AS tool, agent_name AS agent, user_name AS for_user, status_name AS status, code_name AS code,
           timestamptz 'epoch' + bits::bit(56)::bigint * interval '1 microsecond' AS created
    FROM (SELECT id, tool_name, agent_name, user_name, status_name, code_name FROM toolgate_open_calls
          UNION ALL
          SELECT id, tool_name, agent_name, user_name, status_name, code_name FROM toolgate_calls) calls,
        LATERAL (SELECT ('x' || encode(calls.id, 'hex'))::bit(120) AS bits) raw;

-- The views are as in format 1, with the user.
DROP VIEW toolgate_entries_by_key, toolgate_entries_by_actor, toolgate_all_calls;

CREATE VIEW toolgate_all_calls AS
    SELECT id, agent, for_user, tool, run, key, status, code, index_keys, record, true AS open FROM toolgate_open_calls
    UNION ALL
    SELECT id, agent, for_user, tool, run, key, status, code, index_keys, record, false FROM toolgate_calls;

CREATE VIEW toolgate_entries_by_actor AS
    SELECT * FROM (
        SELECT actor AS found_by, false AS as_agent, * FROM toolgate_entries
        UNION ALL
        SELECT agent, true, * FROM toolgate_entries) either
    WHERE as_agent = (actor < 0);

CREATE VIEW toolgate_entries_by_key AS
    SELECT key AS found_by, * FROM toolgate_entries
    UNION ALL
    SELECT calls.key, entries.* FROM toolgate_all_calls calls,
        LATERAL (SELECT * FROM toolgate_entries WHERE call = calls.id AND key < 0 OFFSET 0) entries
    WHERE calls.id > '';

-- The real arguments of unsettled calls that have sensitive ones, encrypted with the store's key.
CREATE TABLE toolgate_sensitive (
    call   bytea PRIMARY KEY,
    sealed bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 0);

-- What has been charged under each budget, for each value of its `by`. The room in each page lets updates stay in it.
CREATE TABLE toolgate_tallies (
    key        uuid PRIMARY KEY,
    keep_until timestamptz NOT NULL,
    record     bytea       NOT NULL
) WITH (fillfactor = 70);
CREATE INDEX ON toolgate_tallies (keep_until);
