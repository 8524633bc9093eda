"""The files of the compose stack, and the programs that check them."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
DOCKER = ROOT / "docker"
DASHBOARD = json.loads((DOCKER / "grafana/dashboards/oeelm.json").read_text())
QUERIES = [
    (panel["title"], target["expr"])
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
]


def read_yaml(name):
    return yaml.safe_load((DOCKER / name).read_text())


RULES = [rule for group in read_yaml("prometheus/rules.yml")["groups"] for rule in group["rules"]]


def program(name):
    """Its path. Without it the test is skipped, which in CI is a failure."""
    return shutil.which(name) or pytest.skip(f"needs {name}; see docs/how-to/deployment.md")


def local_prometheus_config(folder, target, token):
    """The stack's configuration, with the two values that belong to its containers replaced."""
    shutil.copy(DOCKER / "prometheus/rules.yml", folder)
    (folder / "token").write_text(token)
    config = read_yaml("prometheus/prometheus.yml")
    [job] = config["scrape_configs"]
    job["authorization"]["credentials_file"] = str(folder / "token")
    job["static_configs"][0]["targets"] = [target]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return folder / "prometheus.yml"
