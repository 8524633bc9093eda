"""The tables, and the migrations that create them."""

from oeelm.store.database.connections import Connections, SetupError

# Journals and checkpoints are dead soon after they are written. So vacuum them whenever it is their
# turn, and keep the freed pages for the next rows: giving them back would lock the table.
_VACUUM = """
    {0}autovacuum_vacuum_scale_factor = 0, {0}autovacuum_vacuum_threshold = 500,
    {0}autovacuum_vacuum_cost_delay = 0, {0}vacuum_truncate = false
"""
_SHORT_LIVED = f"WITH ({_VACUUM.format('')}, {_VACUUM.format('toast.')})"

# Version N is what the first N of these make. A released one never changes. Add one, if only an
# empty one, whenever an older node could misread what a newer one writes.
MIGRATIONS = [
    f"""
    CREATE TABLE oeelm_nodes (
        id bigint PRIMARY KEY,
        seen timestamptz NOT NULL,
        invited timestamptz -- when it last asked for its share of the streams
    );
    CREATE TABLE oeelm_models (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        name text NOT NULL UNIQUE,
        claim bigint UNIQUE, -- null, like the next two, while no node holds the model
        node bigint,
        claimed timestamptz
    );
    CREATE TABLE oeelm_checkpoints (
        model bigint PRIMARY KEY REFERENCES oeelm_models ON DELETE CASCADE,
        segment bigint NOT NULL, -- the first of the journal that comes after it
        head bytea NOT NULL,
        file bytea NOT NULL
    ) {_SHORT_LIVED};
    CREATE TABLE oeelm_journal (
        model bigint NOT NULL, -- a foreign key would be checked for every sample; see the trigger
        segment bigint NOT NULL,
        entries bytea NOT NULL, -- a MessagePack array
        PRIMARY KEY (model, segment)
    ) {_SHORT_LIVED};
    CREATE TABLE oeelm_descriptions (
        model bigint PRIMARY KEY REFERENCES oeelm_models ON DELETE CASCADE,
        written timestamptz NOT NULL,
        description bytea NOT NULL -- JSON
    ) {_SHORT_LIVED};
    CREATE TABLE oeelm_damaged (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        name text NOT NULL,
        reason text NOT NULL,
        head bytea,
        file bytea,
        journal bytea[]
    );

    -- Floating-point numbers hardly compress, and trying costs most of a checkpoint's time.
    ALTER TABLE oeelm_checkpoints ALTER file SET STORAGE EXTERNAL;
    ALTER TABLE oeelm_journal ALTER entries SET STORAGE EXTERNAL;

    CREATE FUNCTION oeelm_drop_journal() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN DELETE FROM oeelm_journal WHERE model = OLD.id; RETURN NULL; END';
    CREATE TRIGGER drop_journal AFTER DELETE ON oeelm_models
        FOR EACH ROW EXECUTE FUNCTION oeelm_drop_journal();
    """,
    f"""
    ALTER TABLE oeelm_models
        ADD whole boolean NOT NULL DEFAULT true, -- false until its first checkpoint is written
        ADD awaited boolean NOT NULL DEFAULT false; -- from `oeelm fleet import`
    CREATE TABLE oeelm_pieces ( -- of the model's file, in the checkpoint of that segment
        model bigint REFERENCES oeelm_models ON DELETE CASCADE,
        segment bigint,
        number bigint,
        data bytea NOT NULL,
        PRIMARY KEY (model, segment, number)
    ) {_SHORT_LIVED};
    CREATE TABLE oeelm_versions (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        name text NOT NULL,
        time float8 NOT NULL,
        samples bigint NOT NULL,
        reason text NOT NULL,
        generation text NOT NULL,
        size bigint NOT NULL
    );
    CREATE TABLE oeelm_copies ( -- what a version holds, or what was kept aside as damaged
        version bigint REFERENCES oeelm_versions ON DELETE CASCADE,
        damage bigint REFERENCES oeelm_damaged ON DELETE CASCADE,
        part text NOT NULL, -- 'head', 'file' or 'journal'
        number bigint NOT NULL,
        data bytea NOT NULL
    ) {_SHORT_LIVED};
    CREATE INDEX ON oeelm_versions (name);
    CREATE INDEX ON oeelm_copies (version);
    CREATE INDEX ON oeelm_copies (damage);
    ALTER TABLE oeelm_pieces ALTER data SET STORAGE EXTERNAL;
    ALTER TABLE oeelm_copies ALTER data SET STORAGE EXTERNAL;

    INSERT INTO oeelm_pieces
    SELECT model, segment, n, substring(file FROM n * 2097152 + 1 FOR 2097152)
    FROM oeelm_checkpoints, generate_series(0, length(file) / 2097152) n;
    ALTER TABLE oeelm_checkpoints ADD memory bigint; -- the bytes that a node needs for the model
    UPDATE oeelm_checkpoints SET memory = length(file), file = '';
    ALTER TABLE oeelm_checkpoints DROP file;

    INSERT INTO oeelm_copies (damage, part, number, data)
    SELECT id, 'head', 1, head FROM oeelm_damaged WHERE head IS NOT NULL
    UNION ALL SELECT id, 'file', n, substring(file FROM n * 2097152 + 1 FOR 2097152)
        FROM oeelm_damaged, generate_series(0, length(file) / 2097152) n
    UNION ALL SELECT id, 'journal', n, entries
        FROM oeelm_damaged, unnest(journal) WITH ORDINALITY AS rows (entries, n);
    UPDATE oeelm_damaged SET head = NULL, file = NULL, journal = NULL;
    ALTER TABLE oeelm_damaged DROP head, DROP file, DROP journal;
    """,
]

# Nodes that start together take turns, and only the first finds anything to do.
_MIGRATE = """
    DO $migration$ BEGIN
        PERFORM pg_advisory_xact_lock(hashtext('oeelm_schema'));
        CREATE TABLE IF NOT EXISTS oeelm_schema (version integer PRIMARY KEY);
        IF NOT EXISTS (SELECT FROM oeelm_schema WHERE version = {version}) THEN
            {statements}
            INSERT INTO oeelm_schema VALUES ({version});
        END IF;
    END $migration$
"""


async def migrate(connections: Connections) -> None:
    """Bring the schema up to date. One that is newer raises `SetupError`, and is left alone."""
    found = 0
    if (await connections.fetch("SELECT to_regclass('oeelm_schema')"))[0][0]:
        found = (await connections.fetch("SELECT max(version) FROM oeelm_schema"))[0][0] or 0
    if found > len(MIGRATIONS):
        raise SetupError(
            f"the database has schema {found}, and this version of oeelm reads up to"
            f" {len(MIGRATIONS)}: upgrade oeelm, or use another database"
        )
    for version, statements in enumerate(MIGRATIONS[found:], found + 1):
        sql = _MIGRATE.format(version=version, statements=statements)
        await connections.fetch(sql, seconds=600)
