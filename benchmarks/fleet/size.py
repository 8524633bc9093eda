"""The database's size while robots stream, with PostgreSQL's default settings."""

from benchmarks.load import connect, drive
from benchmarks.speed.measure import Workload
from deploy.local.fleet import running_fleet

TABLES = """
    SELECT sum(pg_total_relation_size(oid)) FROM pg_class
    WHERE relname ~ '^oeelm_' AND relkind = 'r'
"""
LOG = "SELECT sum(size) FROM pg_ls_waldir()"


def size(robots: int = 8, minutes: int = 20, scale: float = 1):
    work, samples = Workload(scale), 0
    with running_fleet(nodes=1) as fleet:
        group = connect(fleet.url, robots, work)
        print("| Minute | Samples | Tables and indexes | Write-ahead log |\n|---|---|---|---|")
        for minute in range(1, minutes + 1):
            samples += sum(len(drive(group, 10 * scale)) for _ in range(6))
            sizes = (fleet.database.sql(sql) for sql in (TABLES, LOG))
            tables, log = (f"{int(size) / 1e6:.0f} MB" for size in sizes)
            print(f"| {minute} | {samples:,} | {tables} | {log} |", flush=True)
