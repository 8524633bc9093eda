"""What can be known of the fleet's Compose file and Helm chart without an engine or a cluster."""

import base64
import json
import os
import re
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from deploy.local.programs import ROUTER_CONFIG, find
from oeelm.server.settings import Settings
from tests.stack import ROOT, program

DEPLOY = ROOT / "deploy"
URL = 'postgresql://robots:a%2Fb@db.example/oeelm?sslmode=require&application_name="x"'
VALUES = {"image": "registry.example/oeelm:1", "databaseUrl": URL, "token": "t: {x}"}


def call(*command, text=None, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(
        command, input=text, env=environment, capture_output=True, text=True, timeout=120
    )


def servers_of(nodes_config):
    """HAProxy must accept it after the shipped file, with no warning. Returns the addresses."""
    haproxy = find("haproxy") or pytest.skip("needs haproxy")
    checked = call(haproxy, "-c", "-dW", "-f", ROUTER_CONFIG, "-f", nodes_config)
    assert checked.returncode == 0, checked.stderr
    lists = Path(nodes_config).read_text().split("\nbackend ")[1:]
    ready, unready = (re.findall(r"^ +server \S+ (\S+)", each, re.MULTILINE) for each in lists)
    assert ready == unready
    return ready


def compose(**variables):
    options = "--file", DEPLOY / "compose.yaml", "--env-file", os.devnull
    return call(program("docker-compose"), *options, "config", "--format", "json", **variables)


def test_compose_routes_to_each_of_its_nodes_and_they_find_the_database():
    result = compose(OEELM_TOKEN="given", POSTGRES_PASSWORD="p@ss/word")
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"]
    router, postgres = services.pop("router"), services.pop("postgres")
    files = {volume["target"]: volume["source"] for volume in router["volumes"]}
    shipped, nodes = (files[target] for target in router["command"][2::2])
    assert ROUTER_CONFIG.samefile(shipped)
    assert servers_of(nodes) == [f"{name}:8000" for name in services]
    assert [port["host_ip"] for port in router["ports"]] == ["127.0.0.1"]
    for node in services.values():
        assert "ports" not in node and "ports" not in postgres
        assert ROOT.samefile(node["build"]["context"])
        assert node["environment"]["PGPASSWORD"] == postgres["environment"]["POSTGRES_PASSWORD"]


@pytest.mark.parametrize("absent", ["OEELM_TOKEN", "POSTGRES_PASSWORD"])
def test_compose_has_no_default_secret(absent):
    result = compose(**{"OEELM_TOKEN": "x", "POSTGRES_PASSWORD": "x", absent: ""})
    assert result.returncode != 0
    assert absent in result.stderr


def helm(*arguments, values):
    return call(program("helm"), *arguments, DEPLOY / "chart", "-f", "-", text=json.dumps(values))


def rendered(values):
    result = helm("template", "oeelm", "--namespace", "robots", values=values)
    assert result.returncode == 0, result.stderr
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(result.stdout) if o}


def test_the_chart_is_valid_and_its_parts_find_each_other(tmp_path):
    settings = {"OEELM_MAX_MEMORY_BYTES": 8_000_000_000, "OEELM_SHORTCUT": False}
    values = VALUES | {"nodes": {"replicas": 5, "settings": settings}}
    assert helm("lint", "--strict", values=values).returncode == 0
    objects = rendered(values)
    for each in objects.values():
        kubernetes_validate.validate(each, "1.34", strict=True)

    config = objects["ConfigMap", "oeelm-router"]["data"]
    assert config["haproxy.cfg"] == ROUTER_CONFIG.read_text()
    (tmp_path / "nodes.cfg").write_text(config["nodes.cfg"])
    names = [f"oeelm-node-{n}.oeelm-node.robots.svc.cluster.local:8000" for n in range(5)]
    assert servers_of(tmp_path / "nodes.cfg") == names
    shared = re.compile(r"^(?:backend| +hold) .*", re.MULTILINE)  # what `test_router.py` runs
    composed = (DEPLOY / "compose-nodes.cfg").read_text()
    assert shared.findall(config["nodes.cfg"]) == shared.findall(composed)

    nodes, router = objects["StatefulSet", "oeelm-node"], objects["Deployment", "oeelm-router"]
    for service, pods in (("oeelm-node", nodes), ("oeelm", router)):
        labels = pods["spec"]["template"]["metadata"]["labels"]
        assert objects["Service", service]["spec"]["selector"] == labels
    secret, environment = objects["Secret", "oeelm"]["data"], {}
    for variable in nodes["spec"]["template"]["spec"]["containers"][0]["env"]:
        key = variable.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
        value = base64.b64decode(secret[key]).decode() if key else variable["value"]
        environment[variable["name"].removeprefix("OEELM_").lower()] = value
    assert environment.keys() <= Settings.model_fields.keys()
    assert environment == {
        "database_url": URL,
        "token": VALUES["token"],
        "max_memory_bytes": "8000000000",
        "shortcut": "false",
    }


def test_an_update_waits_out_the_caches_of_dns_while_the_routers_see_the_node():
    objects = rendered(VALUES)
    (node,) = objects["StatefulSet", "oeelm-node"]["spec"]["template"]["spec"]["containers"]
    probe = node["readinessProbe"]
    assert probe["periodSeconds"] * (probe["successThreshold"] - 1) >= 45
    assert objects["Service", "oeelm-node"]["spec"]["publishNotReadyAddresses"]


@pytest.mark.parametrize("absent", VALUES)
def test_the_chart_names_a_value_that_is_missing(absent):
    assert f"set {absent}" in helm("template", "oeelm", values=VALUES | {absent: ""}).stderr


def test_the_chart_takes_a_secret_that_exists():
    objects = rendered({"image": VALUES["image"], "existingSecret": "mine"})
    (node,) = objects["StatefulSet", "oeelm-node"]["spec"]["template"]["spec"]["containers"]
    assert {variable["valueFrom"]["secretKeyRef"]["name"] for variable in node["env"]} == {"mine"}
    assert "Secret" not in {kind for kind, _ in objects}
