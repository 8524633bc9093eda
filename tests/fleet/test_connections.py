"""The URLs that hosted databases hand out, TLS, a pooler, and hosts that do not answer."""

import asyncio
import os
import socket
import subprocess

import pytest

from deploy.local.fleet import temporary_folder
from deploy.local.programs import Postgres, Program, find, free_port
from oeelm.store.database import address
from oeelm.store.database.connections import Connections, SetupError
from oeelm_client.core.errors import InputError, StorageError
from tests.fleet.conftest import need_programs
from tests.store.stores import assert_holds, feed, run


def ask(url, sql="SELECT 1"):
    async def main():
        connections = Connections(address.parse(url), 1)
        try:
            return (await connections.fetch(sql))[0][0]
        finally:
            connections.drop_all()

    return asyncio.run(main())


@pytest.mark.parametrize(
    "options",
    [
        "connect_timeout=10&keepalives=1&keepalives_idle=30&tcp_user_timeout=1000",
        "channel_binding=prefer&gssencmode=disable&target_session_attrs=any&pgbouncer=true",
        "application_name=robots&options=-c%20work_mem%3D8MB&sslmode=disable",
    ],
)
def test_libpqs_parameters_are_taken(postgres, options):
    assert ask(f"{postgres.url()}?{options}") == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("sslmdoe=require", '"sslmdoe"'),
        ("sslmode=strict", "sslmode"),
        ("sslmode=require", "demands TLS"),
        ("sslmode=verify-full&sslrootcert=/absent.crt", "sslrootcert .* no readable file"),
        ("connect_timeout=soon", "connect_timeout"),
        ("gssencmode=require", "gssencmode"),
        ("work_mem=much", "work_mem"),
    ],
)
def test_a_mistake_is_named_and_not_waited_out(postgres, options, words):
    with pytest.raises((InputError, SetupError), match=words):
        ask(f"{postgres.url()}?{options}")


@pytest.mark.parametrize("in_query", [False, True])
def test_a_silent_or_closed_first_host_hides_no_other(postgres, in_query):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = [silent.getsockname()[1], free_port(), postgres.port]
        url = f"postgresql://oeelm:{postgres.password}@"
        if in_query:
            url += f"/postgres?host={','.join(['127.0.0.1'] * 3)}&port={','.join(map(str, ports))}&"
        else:
            url += ",".join(f"127.0.0.1:{port}" for port in ports) + "/postgres?"
        assert ask(url + "connect_timeout=2", "SHOW port") == str(postgres.port)


def test_a_read_only_database_is_waited_for(postgres):
    with pytest.raises(StorageError, match="read-only") as raised:
        ask(f"{postgres.url()}?options=-c%20default_transaction_read_only%3Don")
    assert not isinstance(raised.value, SetupError)


def test_tls_is_verified_against_the_system_or_a_file(monkeypatch):
    need_programs()
    with temporary_folder() as folder:
        cluster = Postgres(folder / "postgres").create()
        key, certificate = cluster.folder / "server.key", cluster.folder / "server.crt"
        command = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=db -addext"
        options = "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate
        subprocess.run([*command.split(), *options], check=True, capture_output=True)
        os.chown(key, cluster.folder.stat().st_uid, -1)
        url, is_tls = cluster.url(), "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        cluster.start(ssl="on", fsync="off")
        try:
            assert ask(f"{url}?sslmode=verify-full&sslrootcert={certificate}", is_tls)
            hosted = ["sslrootcert=system", "sslmode=require&channel_binding=require"]
            for options in hosted:
                with pytest.raises(SetupError, match=r"certificate.*sslrootcert"):
                    ask(f"{url}?{options}")
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            assert all(ask(f"{url}?{options}", is_tls) for options in hosted)
        finally:
            cluster.stop()


class Pooler(Program):
    def start(self, postgres):
        config, users = self.log_path.with_suffix(".ini"), self.log_path.with_suffix(".users")
        users.write_text(f'"oeelm" "{postgres.password}"\n')
        config.write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {users}\npool_mode = session\n"
        )
        self._spawn([find("pgbouncer"), config], **postgres._as_user)
        return self._wait_for(self._listens)


def test_through_pgbouncer(postgres, database):
    if not find("pgbouncer"):
        pytest.skip("needs pgbouncer")
    with temporary_folder() as folder:
        pooler = Pooler(folder / "pooler.log").start(postgres)
        try:
            url = database.replace(f":{postgres.port}/", f":{pooler.port}/")
            run(url, lambda store: feed(store, "arm", 3))
            assert_holds(run(database), "arm", 3)
            with pytest.raises(SetupError, match="authentication failed"):
                ask(url.replace(postgres.password, "wrong"))
            with pytest.raises(SetupError, match="no such database"):
                ask(postgres.url("other", pooler.port))
        finally:
            pooler.stop()
