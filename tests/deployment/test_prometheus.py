import re
import subprocess

from oeelm_client import Client
from tests.stack import DOCKER, ROOT, RULES, local_prometheus_config, program, read_yaml


def promtool(*arguments, text=None):
    command = [program("promtool"), *arguments]
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_promtool_passes_the_metrics(server, name):
    with Client(server.url) as client:
        client.model(name, state=['a "b"\\\nc'], action=1).learn([0], [0], [1])
    text = server.http.get("/metrics").text
    assert f'model="{name}"' in text
    promtool("check", "metrics", text=text)


def test_promtool_passes_the_configuration(tmp_path):
    config = local_prometheus_config(tmp_path, "127.0.0.1:8000", "token")
    assert f"{len(RULES)} rules found" in promtool("check", "config", config)


def test_promtool_passes_the_tests_of_the_rules():
    promtool("test", "rules", DOCKER / "prometheus/rules_test.yml")


def test_those_tests_see_each_alert_fire_and_then_clear():
    seen = {rule["alert"]: "" for rule in RULES if "alert" in rule}
    for case in read_yaml("prometheus/rules_test.yml")["tests"]:
        for check in case.get("alert_rule_test", ()):
            seen[check["alertname"]] += " fires" if check.get("exp_alerts") else " clears"
    assert [alert for alert, story in seen.items() if "fires clears" not in story] == []


def test_the_docs_list_exactly_the_alerts():
    listed = re.findall(r"^\| `(Oeelm\w+)`", (ROOT / "docs/reference/metrics.md").read_text(), re.M)
    assert listed == [rule["alert"] for rule in RULES if "alert" in rule]
