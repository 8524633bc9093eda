"""Every statement that a node sends, apart from the schema's.

`FOR SHARE` on a model's row is the fence. A takeover updates that row, so it waits for a write in
progress, and a later write finds its claim gone. Statements that lock return little: a large
result for a paused node would block the database's process before its commit.
"""

# All that is stored of the model whose id is {0}, as rows like those of `oeelm_copies`.
_PARTS = """
    SELECT 'head' AS part, segment AS number, head AS data FROM oeelm_checkpoints WHERE model = {0}
    UNION ALL SELECT 'file', number, data
        FROM oeelm_checkpoints JOIN oeelm_pieces USING (model, segment) WHERE model = {0}
    UNION ALL SELECT 'journal', j.segment, entries
        FROM oeelm_checkpoints c JOIN oeelm_journal j USING (model)
        WHERE model = {0} AND j.segment >= c.segment
"""
_HELD = "held AS (SELECT id, name FROM oeelm_models WHERE claim = $1 FOR SHARE)"
_HELD_PARTS = f"{_HELD}, parts AS ({_PARTS.format('(SELECT id FROM held)')})"

# Loading

MEMORY = "SELECT memory FROM oeelm_models JOIN oeelm_checkpoints ON model = id WHERE name = $1"

# $1 name, $2 claim, $3 node, $4 least tenure in seconds. No row: there is no such model.
CLAIM = """
    WITH taken AS (
        UPDATE oeelm_models SET claim = $2, node = $3, claimed = clock_timestamp()
        WHERE name = $1 AND whole AND (
            claim IS NULL OR node = $3 OR abs(extract(epoch FROM clock_timestamp() - claimed)) >= $4
        )
        RETURNING id
    )
    SELECT id, whole, EXISTS (SELECT FROM taken) AS taken,
        coalesce(extract(epoch FROM clock_timestamp() - claimed), 0)::float8 AS held_for
    FROM oeelm_models WHERE name = $1 AND (whole OR awaited)
"""

# $1 model. It follows the claim as a statement of its own, and so sees the last holder's writes.
LOAD = _PARTS.format("$1")

DESCRIPTION = """
    SELECT description, extract(epoch FROM now() - written)::float8
    FROM oeelm_descriptions WHERE model = $1
"""

# Creating

# $1 name, $2 claim, $3 node, $4 whether this is the import, $5 least tenure. No row: the name is
# taken. The row of a creation that was cut short is taken over.
BEGIN_MODEL = """
    INSERT INTO oeelm_models AS m (name, claim, node, claimed, whole)
    VALUES ($1, $2, $3, clock_timestamp(), false)
    ON CONFLICT (name) DO UPDATE SET claim = $2, node = $3, claimed = clock_timestamp()
    WHERE NOT m.whole AND ($4 OR NOT m.awaited AND (
        m.node = $3 OR abs(extract(epoch FROM clock_timestamp() - m.claimed)) >= $5
    ))
    RETURNING id
"""

# $1 claim, $2 description.
FINISH_MODEL = """
    WITH made AS (
        UPDATE oeelm_models SET whole = true, awaited = false WHERE claim = $1 RETURNING id
    )
    INSERT INTO oeelm_descriptions SELECT id, now(), $2 FROM made RETURNING model
"""

ABANDON_MODEL = "DELETE FROM oeelm_models WHERE claim = $1 AND NOT whole AND NOT awaited"

RESERVE = """
    INSERT INTO oeelm_models AS m (name, whole, awaited) SELECT unnest($1::text[]), false, true
    ON CONFLICT (name) DO UPDATE SET awaited = true WHERE NOT m.whole
"""

UNRESERVE = "DELETE FROM oeelm_models WHERE name = ANY($1::text[]) AND awaited"

# Writing

# $1 the claims to check; $2, $3 and $4 the claim, segment and entries of each row to add.
# Returns the claims that are lost. One without rows is only read, which needs no commit to disk.
APPEND = """
    WITH held AS (SELECT id, claim FROM oeelm_models WHERE claim = ANY($2::bigint[]) FOR SHARE),
    added AS (
        INSERT INTO oeelm_journal
        SELECT id, segment, entries
        FROM unnest($2::bigint[], $3::bigint[], $4::bytea[]) AS new (claim, segment, entries)
        JOIN held USING (claim)
    )
    SELECT array(
        SELECT unnest($1::bigint[]) EXCEPT SELECT claim FROM held
        EXCEPT SELECT claim FROM oeelm_models WHERE claim = ANY($1) AND claim <> ALL($2)
    )
"""

# $1 claim, $2 segment, $3 number, $4 data. No row: the claim is lost.
ADD_PIECE = f"""
    WITH {_HELD}
    INSERT INTO oeelm_pieces SELECT id, $2, $3, $4 FROM held
    ON CONFLICT (model, segment, number) DO UPDATE SET data = excluded.data RETURNING model
"""

# $1 claim, $2 segment, $3 count of pieces, $4 head, $5 memory. No row: the claim is lost. One that
# timed out may still be on its way, and must not overwrite a later one.
SAVE = f"""
    WITH {_HELD},
    covered AS (DELETE FROM oeelm_journal WHERE model = (SELECT id FROM held) AND segment < $2),
    replaced AS (
        DELETE FROM oeelm_pieces WHERE model = (SELECT id FROM held)
        AND (segment < $2 OR segment = $2 AND number >= $3)
    )
    INSERT INTO oeelm_checkpoints AS c SELECT id, $2, $4, $5 FROM held
    ON CONFLICT (model) DO UPDATE SET segment = $2, head = $4, memory = $5 WHERE c.segment <= $2
    RETURNING model
"""

RELEASE = "UPDATE oeelm_models SET claim = NULL, node = NULL, claimed = NULL WHERE claim = $1"

# $1 name, $2 claim, or null to delete it whoever holds it.
DELETE = """
    DELETE FROM oeelm_models WHERE name = $1 AND ($2::bigint IS NULL OR claim = $2) RETURNING id
"""

NAMES = "SELECT name FROM oeelm_models WHERE whole ORDER BY name"

# Versions

# $1 claim, $2 time, $3 samples, $4 reason, $5 generation. No row: the claim is lost.
KEEP = f"""
    WITH {_HELD_PARTS},
    kept AS (
        INSERT INTO oeelm_versions (name, time, samples, reason, generation, size)
        SELECT name, $2, $3, $4, $5, (SELECT sum(length(data)) FROM parts) FROM held RETURNING id
    ),
    copied AS (INSERT INTO oeelm_copies SELECT id, NULL, parts.* FROM kept, parts)
    SELECT id FROM kept
"""

VERSIONS = """
    SELECT id, time, samples, reason, generation, size FROM oeelm_versions
    WHERE name = $1 ORDER BY id
"""

LOAD_VERSION = "SELECT part, number, data FROM oeelm_copies WHERE version = $1"

DROP_VERSION = "DELETE FROM oeelm_versions WHERE id = $1"

DELETED = """
    SELECT name, max(time), sum(size)::bigint FROM oeelm_versions v
    WHERE NOT EXISTS (SELECT FROM oeelm_models m WHERE m.name = v.name AND whole)
    GROUP BY name ORDER BY name COLLATE "C"
"""

PURGE = """
    WITH versions AS (DELETE FROM oeelm_versions WHERE name = $1 RETURNING id),
    damaged AS (DELETE FROM oeelm_damaged WHERE name = $1 RETURNING id)
    SELECT id FROM versions UNION ALL SELECT id FROM damaged
"""

# Damage

# $1 claim, $2 reason, $3 whether the model itself goes, and not only a copy of it.
SET_ASIDE = f"""
    WITH {_HELD_PARTS},
    gone AS (DELETE FROM oeelm_models WHERE id = (SELECT id FROM held) AND $3),
    aside AS (INSERT INTO oeelm_damaged (name, reason) SELECT name, $2 FROM held RETURNING id)
    INSERT INTO oeelm_copies SELECT NULL, id, parts.* FROM aside, parts
"""

SET_ASIDE_FOR = "SELECT id, name FROM oeelm_damaged WHERE starts_with(reason, $1) ORDER BY id DESC"

LOAD_DAMAGE = "SELECT part, number, data FROM oeelm_copies WHERE damage = $1"

# $1 damage, $2 time, $3 samples, $4 reason, $5 generation, $6 memory. It becomes a model, or a
# version if its name is taken. Its description is empty until a node has loaded it.
RECOVER = f"""
    WITH gone AS (DELETE FROM oeelm_damaged WHERE id = $1 RETURNING name), parts AS ({LOAD_DAMAGE}),
    model AS (
        INSERT INTO oeelm_models (name) SELECT name FROM gone ON CONFLICT DO NOTHING RETURNING id
    ),
    head AS (
        INSERT INTO oeelm_checkpoints SELECT id, 1, data, $6 FROM model, parts WHERE part = 'head'
    ),
    file AS (
        INSERT INTO oeelm_pieces SELECT id, 1, number, data FROM model, parts WHERE part = 'file'
    ),
    journal AS (
        INSERT INTO oeelm_journal SELECT id, number, data FROM model, parts WHERE part = 'journal'
    ),
    described AS (INSERT INTO oeelm_descriptions SELECT id, now(), '{{}}' FROM model),
    kept AS (
        INSERT INTO oeelm_versions (name, time, samples, reason, generation, size)
        SELECT name, $2, $3, $4, $5, (SELECT sum(length(data)) FROM parts) FROM gone
        WHERE NOT EXISTS (SELECT FROM model) RETURNING id
    )
    INSERT INTO oeelm_copies SELECT id, NULL, parts.* FROM kept, parts
"""

DAMAGED = "SELECT name, 'row ' || id || ' of oeelm_damaged', reason FROM oeelm_damaged ORDER BY id"

# Descriptions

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
    FROM oeelm_descriptions JOIN oeelm_models ON id = model WHERE length(description) > 2
"""

UNDESCRIBED = """
    SELECT name FROM oeelm_descriptions JOIN oeelm_models ON id = model
    WHERE length(description) <= 2
"""

UNHELD = f"SELECT * FROM ({DESCRIPTIONS}) described WHERE NOT held"

# Nodes

_LIVE = "seen > now() - interval '3 s'"

# $1 node, $2 whether it invites streams.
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

# A full disk still takes the heartbeat's update in place. So before a node is ready, it must have
# written new rows to the journal: small ones, and one that is stored apart as a batch is.
PROBE = """
    DO $$ BEGIN
        INSERT INTO oeelm_journal
        SELECT 0, n, convert_to(repeat('0', CASE n WHEN 0 THEN 1048576 ELSE 1024 END), 'UTF8')
        FROM generate_series(0, 256) n;
        DELETE FROM oeelm_journal WHERE model = 0;
    END $$
"""

LEAVE = "DELETE FROM oeelm_nodes WHERE id = $1"

LIVE_NODES = f"SELECT count(*) FROM oeelm_nodes WHERE {_LIVE}"
