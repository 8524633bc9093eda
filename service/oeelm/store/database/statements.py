"""Every statement that a node sends, apart from the schema's.

`FOR SHARE` on a model's row is the fence. A takeover updates that row, so it waits for a write in
progress, and a later write finds its claim gone. Statements that lock return little: a large
result for a paused node would block the database's process before its commit.
"""

# $1 name, $2 claim, $3 node, $4 least tenure in seconds. No row: there is no such model.
CLAIM = """
    WITH taken AS (
        UPDATE oeelm_models SET claim = $2, node = $3, claimed = clock_timestamp()
        WHERE name = $1 AND (
            claim IS NULL OR node = $3 OR abs(extract(epoch FROM clock_timestamp() - claimed)) >= $4
        )
        RETURNING id
    )
    SELECT id, EXISTS (SELECT FROM taken) AS taken,
        coalesce(extract(epoch FROM clock_timestamp() - claimed), 0)::float8 AS held_for
    FROM oeelm_models WHERE name = $1
"""

# $1 model. It follows the claim as a statement of its own, and so sees the last holder's writes.
LOAD = """
    SELECT c.head, c.file, d.description, extract(epoch FROM now() - d.written)::float8 AS age,
        j.segments, greatest(j.last + 1, c.segment) AS next_segment
    FROM oeelm_checkpoints c JOIN oeelm_descriptions d USING (model), LATERAL (
        SELECT array_agg(entries ORDER BY segment) AS segments, max(segment) AS last
        FROM oeelm_journal WHERE model = c.model AND segment >= c.segment
    ) j
    WHERE c.model = $1
"""

# $1 name, $2 claim, $3 node, $4 segment, $5 head, $6 file, $7 description. No row: it exists.
CREATE = """
    WITH model AS (
        INSERT INTO oeelm_models (name, claim, node, claimed) VALUES ($1, $2, $3, clock_timestamp())
        ON CONFLICT (name) DO NOTHING RETURNING id
    ),
    checkpoint AS (INSERT INTO oeelm_checkpoints SELECT id, $4, $5, $6 FROM model)
    INSERT INTO oeelm_descriptions SELECT id, now(), $7 FROM model RETURNING model
"""

# $1 the claims to check; $2, $3 and $4 the claim, segment and entries of each row to add.
# Returns the claims that are lost.
APPEND = """
    WITH held AS (SELECT id, claim FROM oeelm_models WHERE claim = ANY($1::bigint[]) FOR SHARE),
    added AS (
        INSERT INTO oeelm_journal
        SELECT id, segment, entries
        FROM unnest($2::bigint[], $3::bigint[], $4::bytea[]) AS new (claim, segment, entries)
        JOIN held USING (claim)
    )
    SELECT array(SELECT unnest($1::bigint[]) EXCEPT SELECT claim FROM held)
"""

# $1 claim, $2 segment, $3 head, $4 file. No row: the claim is lost. One that timed out may still
# be on its way, and must not overwrite a later one.
SAVE = """
    WITH held AS (SELECT id FROM oeelm_models WHERE claim = $1 FOR SHARE),
    dropped AS (DELETE FROM oeelm_journal WHERE model = (SELECT id FROM held) AND segment < $2)
    UPDATE oeelm_checkpoints SET segment = $2, head = $3, file = $4
    WHERE model = (SELECT id FROM held) AND segment < $2 RETURNING model
"""

RELEASE = "UPDATE oeelm_models SET claim = NULL, node = NULL, claimed = NULL WHERE claim = $1"

DELETE = "DELETE FROM oeelm_models WHERE name = $1 RETURNING id"

NAMES = "SELECT name FROM oeelm_models ORDER BY name"

# $1 claim, $2 reason, $3 whether the model itself goes, and not only a copy of it.
SET_ASIDE = """
    WITH gone AS (DELETE FROM oeelm_models WHERE claim = $1 AND $3)
    INSERT INTO oeelm_damaged (name, reason, head, file, journal)
    SELECT name, $2, head, file,
        array(SELECT entries FROM oeelm_journal WHERE model = m.id ORDER BY segment)
    FROM oeelm_models m LEFT JOIN oeelm_checkpoints ON model = m.id WHERE claim = $1
"""

DAMAGED = "SELECT name, 'row ' || id || ' of oeelm_damaged', reason FROM oeelm_damaged ORDER BY id"

# $1 claims, $2 descriptions.
PUBLISH = """
    UPDATE oeelm_descriptions d SET description = new.description, written = now()
    FROM unnest($1::bigint[], $2::bytea[]) AS new (claim, description)
    JOIN oeelm_models m USING (claim) WHERE d.model = m.id
"""

# A holder publishes every second, so one that has not for five is gone.
DESCRIPTIONS = """
    SELECT description, extract(epoch FROM now() - written)::float8 AS age,
        claim IS NOT NULL AND written > now() - interval '5 s' AS held
    FROM oeelm_descriptions JOIN oeelm_models ON id = model
"""

UNHELD = f"SELECT * FROM ({DESCRIPTIONS}) described WHERE NOT held"

_LIVE = "seen > now() - interval '3 s'"

# $1 node, $2 whether it invites streams. It writes, so it fails whenever an append would.
HEARTBEAT = f"""
    WITH beat AS (
        INSERT INTO oeelm_nodes AS n VALUES ($1, now(), CASE WHEN $2 THEN now() END)
        ON CONFLICT (id) DO UPDATE SET seen = now(), invited = coalesce(excluded.invited, n.invited)
    ),
    forgotten AS (
        DELETE FROM oeelm_nodes WHERE id IN (
            SELECT id FROM oeelm_nodes WHERE id <> $1 AND seen < now() - interval '1 hour'
            FOR UPDATE SKIP LOCKED
        )
    )
    SELECT max(invited) AS invited, coalesce(bool_and(id > $1), true) AS first
    FROM oeelm_nodes WHERE id <> $1 AND {_LIVE}
"""

LEAVE = "DELETE FROM oeelm_nodes WHERE id = $1"

LIVE_NODES = f"SELECT count(*) FROM oeelm_nodes WHERE {_LIVE}"
