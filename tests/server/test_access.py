import json
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from oeelm.server.settings import Settings
from oeelm_client.core.errors import InputError
from tests.server.wire import SPEC, create, refused, stream
from tests.serving import Server


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("guarded") / "data", token="sesame") as server:
        create(server, "arm")
        yield server


def handshake(server, name, **options):
    try:
        with stream(server, name, **options) as wire:
            return wire.hello["type"]
    except InvalidStatus as error:
        return error.response.status_code, json.loads(error.response.body)["code"]


@pytest.mark.parametrize("given", [None, "Bearer sesam", "Bearer ", "Basic sesame", b"Bearer \xff"])
def test_only_the_probes_and_the_openapi_file_answer_without_the_token(guarded, given):
    headers = {"Authorization": given.strip()} if given else {}
    with httpx.Client(base_url=guarded.url, headers=headers, trust_env=False) as stranger:
        for path, methods in stranger.get("/openapi.json").json()["paths"].items():
            for method in methods:
                response = stranger.request(method, path.format(name="arm"))
                if path in ("/healthz", "/readyz"):
                    assert response.status_code == 200
                else:
                    assert refused(response) == (401, "unauthorized")
    assert guarded.http.get("/v1/models/arm").status_code == 200


def test_a_stream_needs_the_token(guarded):
    assert handshake(guarded, "arm") == (401, "unauthorized")
    headers = {"Authorization": "Bearer sesame"}
    assert handshake(guarded, "arm", additional_headers=headers) == "hello"
    assert "sesame" not in guarded.log


@pytest.mark.parametrize("origin", ["https://page.example", "null", "http://127.0.0.1:1"])
def test_a_page_of_another_origin_is_refused(server, name, origin):
    response = server.http.put(f"/v1/models/{name}", json=SPEC, headers={"Origin": origin})
    assert refused(response) == (403, "forbidden")
    create(server, name)
    assert handshake(server, name, origin=origin) == (403, "forbidden")


def test_a_page_cannot_load_a_route_as_an_image_but_our_own_page_can(server, name):
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert refused(server.http.get("/metrics", headers=foreign)) == (403, "forbidden")
    own = {"Origin": server.url, "Sec-Fetch-Site": "same-origin"}
    assert server.http.put(f"/v1/models/{name}", json=SPEC, headers=own).status_code == 201
    assert handshake(server, name, origin=server.url) == "hello"


def test_a_name_that_was_rebound_to_this_machine_is_refused(server, guarded):
    def as_host(target, host):
        headers = {"Host": f"{host}:{target.port}", "Origin": f"http://{host}:{target.port}"}
        return target.http.get("/v1/models", headers=headers).status_code

    assert as_host(server, "page.example") == as_host(server, "localhost.page.example") == 403
    assert as_host(server, "localhost") == as_host(server, "[::1]") == 200
    assert as_host(guarded, "oeelm") == 200


def test_listening_beyond_loopback_takes_a_token_or_a_flag(tmp_path):
    with pytest.raises(RuntimeError, match="OEELM_TOKEN, or pass --allow-no-token"):
        Server(tmp_path / "data", host="0.0.0.0", token="").start()
    Settings(token="sesame").check_exposure("0.0.0.0")
    Settings(allow_no_token=True).check_exposure("0.0.0.0")


@pytest.mark.parametrize(
    ("name", "value"), [("PORT", "x"), ("MAX_BATCH", "0"), ("TOKEN", "se same")]
)
def test_a_bad_variable_is_named_but_not_shown(monkeypatch, name, value):
    monkeypatch.setenv(f"OEELM_{name}", value)
    with pytest.raises(InputError, match=f"OEELM_{name}: ") as caught:
        Settings.load()
    assert "same" not in str(caught.value)


def test_the_docs_list_exactly_the_settings():
    page = (Path(__file__).parents[2] / "docs/how-to/operation.md").read_text()
    listed = dict(re.findall(r"^\| `OEELM_(\w+)` \| ([^|]*)\|", page, re.M))
    assert listed.keys() == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if type(field.default) is int:
            number, *unit = listed[name.upper()].split()
            assert int(number.replace(",", "")) * (2**20 if unit else 1) == field.default


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_and_a_host_name_that_is_allowed(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=oeelm"
    request += " -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=certificate)
    settings = {"ssl_certfile": certificate, "ssl_keyfile": key, "allowed_hosts": "a, Lab.local"}
    with (
        Server(tmp_path / "data", **settings) as server,
        httpx.Client(verify=trust, trust_env=False, headers={"Host": "lab.local"}) as client,
    ):
        assert client.put(f"{server.url}/v1/models/arm", json=SPEC).status_code == 201
        assert handshake(server, "arm", ssl=trust) == "hello"
