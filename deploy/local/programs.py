"""PostgreSQL, HAProxy and a node, each as a child process on loopback."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import httpx

ROUTER_CONFIG = Path(__file__).parents[1] / "chart" / "haproxy.cfg"
START_SECONDS = 600  # a node's first start compiles the kernels


def find(program: str) -> Path | None:
    """On the PATH, or where Debian puts it."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, versions), "/usr/sbin"])
    found = shutil.which(program, path=path)
    return Path(found).resolve() if found else None


def missing_programs() -> list[str]:
    return [program for program in ("postgres", "haproxy") if not find(program)]


def free_port() -> int:
    """One below those that the system hands out, which stays free while its program is down."""
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port := 10_000 + secrets.randbelow(20_000)))
            except OSError:
                continue
            return port


class Program:
    """After `stop` it may be started again, on the same port. Its output goes to `log_path`."""

    process: subprocess.Popen[bytes] | None = None

    def __init__(self, log_path: Path, port: int | None = None) -> None:
        self.log_path = log_path
        self.port = port or free_port()

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def _spawn(self, command: Sequence[Any], **options: Any) -> None:
        with self.log_path.open("a") as log:  # in a session of its own, so Ctrl-C stops it in turn
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, **options
            )

    def _wait_for(self, is_ready: Callable[[], bool]) -> Self:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if not self.running or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise RuntimeError(f"{self.log_path} says:\n{self.log_path.read_text()[-4000:]}")
            time.sleep(0.05)
        return self

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def send(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def stop(self, number: int = signal.SIGTERM) -> int | None:
        """Returns the exit code."""
        self.send(number)
        self.send(signal.SIGCONT)
        return self.process.wait(60) if self.process else None


class Postgres(Program):
    """A cluster in `folder`. PostgreSQL refuses to run as root, so for root it runs as `nobody`,
    who must be able to reach that folder."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder.with_suffix(".log"))
        self.folder = folder
        self.password = secrets.token_hex(12)
        self._as_user: dict[str, Any] = {"cwd": "/"}
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            self._as_user |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        folder.mkdir(0o700)
        if os.geteuid() == 0:
            os.chown(folder, user.pw_uid, user.pw_gid)

    def url(self, database: str = "postgres", port: int | None = None) -> str:
        return f"postgresql://oeelm:{self.password}@127.0.0.1:{port or self.port}/{database}"

    def _path(self, program: str) -> Path:
        postgres = find("postgres")
        assert postgres, "PostgreSQL is not installed"
        return postgres.with_name(program)

    def run(self, program: str, *arguments: Any, text: str = "") -> str:
        """One of PostgreSQL's programs, with `text` as its input."""
        server = {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGDATABASE": "postgres"}
        done = subprocess.run(
            [self._path(program), *arguments],
            input=text,
            env=server | {"PGUSER": "oeelm", "PGPASSWORD": self.password},
            capture_output=True,
            text=True,
            **self._as_user,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}{done.stdout}")
        return done.stdout.strip()

    def sql(self, statement: str, database: str = "postgres") -> str:
        return self.run("psql", "-XAtq", "--dbname", database, "--command", statement)

    def create(self) -> Self:
        options = "--no-sync", "--no-locale", "--encoding=UTF8", "--auth-host=scram-sha-256"
        self.run("initdb", *options, "--username=oeelm", self.folder)
        statement = f"ALTER ROLE oeelm PASSWORD '{self.password}'"
        self.run("postgres", "--single", "-D", self.folder, "postgres", text=statement)
        return self

    def start(self, **settings: Any) -> Self:
        settings |= {"listen_addresses": "127.0.0.1", "port": self.port}
        settings["unix_socket_directories"] = ""
        options = [f"--{name}={value}" for name, value in settings.items()]
        self._spawn([self._path("postgres"), "-D", self.folder, *options], **self._as_user)
        return self._wait_for(self._accepts)

    def _accepts(self) -> bool:
        try:
            return bool(self.run("pg_isready"))
        except RuntimeError:
            return False

    def stop(self, number: int = signal.SIGINT) -> int | None:
        """SIGINT is a clean stop that waits for no client, and SIGQUIT is as a crash."""
        return super().stop(number)


class Router(Program):
    """HAProxy with the shipped configuration. Nodes that are not running yet may be listed."""

    def start(self, node_ports: Sequence[int]) -> Self:
        servers = "".join(f"    server n{port} 127.0.0.1:{port}\n" for port in node_ports)
        backends = "ready from check_ready", "unready from check_alive"
        return self.start_with("".join(f"backend {backend}\n{servers}" for backend in backends))

    def start_with(self, list_of_nodes: str) -> Self:
        (nodes := self.log_path.with_suffix(".cfg")).write_text(list_of_nodes)
        environment = os.environ | {"OEELM_ROUTER_ADDRESS": f"127.0.0.1:{self.port}"}
        self._spawn([find("haproxy"), "-db", "-f", ROUTER_CONFIG, "-f", nodes], env=environment)
        return self._wait_for(self._listens)


class Node(Program):
    """`oeelm serve`, with any of its settings."""

    def __init__(self, log_path: Path, **settings: Any) -> None:
        super().__init__(log_path)
        self.settings = settings
        self.url = f"http://127.0.0.1:{self.port}"

    def launch(self) -> Self:
        settings = self.settings | {"host": "127.0.0.1", "port": self.port}
        environment = os.environ | {f"OEELM_{k.upper()}": str(v) for k, v in settings.items()}
        self._spawn([Path(sys.executable).with_name("oeelm"), "serve"], env=environment)
        return self

    def wait(self) -> Self:
        return self._wait_for(lambda: self._listens() and is_ready(self.url))


def is_ready(url: str) -> bool:
    try:
        return httpx.get(f"{url}/readyz", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
