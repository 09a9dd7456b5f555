"""The alert rules, the dashboard and the runbook, held to each other and to the real daemon."""

import json
import math
import os
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import pytest
import yaml
from browsing import hotels, saved
from confluent_kafka import Producer
from conftest import PROJECT, eventually, free_port, get

RULES = PROJECT / "helm/aspectd/files/alerts.yaml"
CASES = PROJECT / "tests/outside/alerts_test.yaml"
ALERTS = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((PROJECT / "helm/aspectd/files/dashboard.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]

TOPIC = "monitored-reviews"
REVIEWS = [
    {"text": "The pizza was delicious.", "lang": "en", "meta": {"store": "leeds"}},
    {"text": "The waiter was rude and the service was terrible.", "meta": {"store": "leeds"}},
    {"text": "Le service était lent.", "lang": "fr", "meta": {"store": "lyon"}},
    {"text": "We went there on a Tuesday.", "lang": "en", "meta": {"store": "lyon"}},
]
# What a retraining cycle leaves in the registry. This one ran long ago.
CYCLES = {
    "format": "aspectd.cycles/1",
    "counts": {"promoted": 1},
    "last_outcome": "promoted",
    "last_run": 1700000000,
    "last_success": 1700000000,
    "f1": {"dev": {"candidate": {"en": 70.0, "mean": 70.0}, "live": {"en": 65.0, "mean": 65.0}}},
}
# One daemon is scraped twice: with a namespace as on Kubernetes, and without as in Compose.
JOBS = {"kubernetes": {"namespace": "shop"}, "compose": {}}

GROUPING = r"\b(?:by|on|without|ignoring)\s*\(([^)]*)\)"
KEYWORDS = {"and", "or", "unless", "offset", "bool"}


def promtool(programs, *arguments, stdin=None):
    command = [programs / "promtool", *arguments]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_rules_are_valid(programs):
    promtool(programs, "check", "rules", RULES)


def test_the_rules_pass_their_cases(programs):
    promtool(programs, "test", "rules", CASES)


def test_each_alert_has_a_case_that_fires_and_one_that_does_not():
    cases = {
        (case["alertname"], bool(case["exp_alerts"]))
        for test in yaml.safe_load(CASES.read_text())["tests"]
        for case in test.get("alert_rule_test", [])
    }
    assert cases == {(alert["alert"], fires) for alert in ALERTS for fires in (True, False)}


def test_each_alert_has_a_runbook_entry():
    runbook = (PROJECT / "docs/runbook.md").read_text()
    entries = dict(re.findall(r"^### (\w+)\n(.*?)(?=^##|\Z)", runbook, re.MULTILINE | re.DOTALL))
    assert set(entries) == {alert["alert"] for alert in ALERTS}
    for alert in ALERTS:
        name = alert["alert"]
        assert alert["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
        for part in (f"**{alert['labels']['severity'].title()}.**", "**Look at**", "**Do**"):
            assert part in entries[name], name


def test_panels_are_described_and_do_not_overlap():
    for panel in PANELS:
        assert panel["description"] and panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert panel["datasource"]["uid"] == "${datasource}", panel["title"]
        assert panel["targets"], panel["title"]
        for target in panel["targets"]:
            for metric, matchers in selectors(target["expr"]):
                assert 'namespace=~"$namespace", job="$job"' in matchers, (panel["title"], metric)
    ids = [panel["id"] for panel in DASHBOARD["panels"]]
    assert len(ids) == len(set(ids))
    cells = [
        (place["x"] + right, place["y"] + down)
        for place in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for right in range(place["w"])
        for down in range(place["h"])
    ]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) < 24


def selectors(query):
    """Each metric in a query with its matchers: any name that is not a function or a keyword."""
    bare = re.sub(r"\[[^\]]*\]", "", re.sub(GROUPING, "", query))
    found = re.findall(r"\b([a-zA-Z_]\w*)\b(?!\s*\()(\{[^}]*\})?", bare)
    return [(name, matchers) for name, matchers in found if name not in KEYWORDS]


def ask(prometheus, query):
    body = urllib.parse.urlencode({"query": query}).encode()
    try:
        with urllib.request.urlopen(f"{prometheus}/api/v1/query", body, timeout=10) as response:
            return json.load(response)["data"]["result"]
    except urllib.error.HTTPError as error:
        pytest.fail(f"{query}: {error.read().decode()}")


def check_names(prometheus, query):
    """Prometheus answers a misspelt metric, label or value with silence, so look each one up."""
    known = set()
    for metric, matchers in selectors(query):
        series = ask(prometheus, metric + matchers)
        assert series, f"nothing is scraped for {metric}{matchers}"
        labels = {label for one in series for label in one["metric"]} | {"namespace"}
        assert set(re.findall(r'(\w+)\s*[=!]~?=?\s*"', matchers)) <= labels, metric + matchers
        known |= labels
    grouped = set(re.findall(r"\w+", " ".join(re.findall(GROUPING, query))))
    assert known and grouped <= known, f"{grouped - known} is not scraped: {query}"


def check_alerts(prometheus):
    holding = set()
    for alert in ALERTS:
        check_names(prometheus, alert["expr"])
        results = ask(prometheus, alert["expr"])
        holding |= {(alert["alert"], result["metric"].get("job")) for result in results}
    expected = ["AspectdRetrainingStale", "AspectdComplaintRising"]
    assert holding == {(alert, job) for alert in expected for job in JOBS}


def check_dashboard(prometheus, job):
    """Fills in the variables as Grafana would, from their own queries, and runs every panel."""
    values = {"__rate_interval": "10m", "__range": "1h"}

    def fill(query):
        return re.sub(r"\$(\w+)", lambda name: values[name[1]], query)

    choices = {"job": job, "category": "service", "field": "store"} | JOBS[job]
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            name = variable["name"]
            query, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            if name in choices:
                offered = {one["metric"].get(label) for one in ask(prometheus, fill(query))}
                assert choices[name] in offered, name
            values[name] = variable.get("allValue") or choices[name]

    for panel in PANELS:
        for target in panel["targets"]:
            query = fill(target["expr"])
            check_names(prometheus, query)
            results = [
                one for one in ask(prometheus, query) if math.isfinite(float(one["value"][1]))
            ]
            assert results, f"{panel['title']} has no data: {query}"
            legend = set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
            assert all(legend <= set(one["metric"]) for one in results), panel["title"]


def start_prometheus(start, programs, folder, target):
    jobs = [
        {"job_name": job, "static_configs": [{"targets": [target], "labels": labels}]}
        for job, labels in JOBS.items()
    ]
    settings = folder / "prometheus.yaml"
    settings.write_text(
        yaml.safe_dump({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs})
    )
    address = f"127.0.0.1:{free_port()}"
    start(
        [
            programs / "prometheus",
            f"--config.file={settings}",
            f"--storage.tsdb.path={folder / 'tsdb'}",
            f"--web.listen-address={address}",
            "--log.level=warn",
        ]
    )
    return f"http://{address}"


def produce(kafka):
    producer = Producer({"bootstrap.servers": kafka})
    for value in [*map(json.dumps, REVIEWS), "{not JSON"]:
        producer.produce(TOPIC, value)
    assert producer.flush(120) == 0


def test_every_query_works_on_a_scrape_of_the_daemon(binary, programs, kafka, start, tmp_path):
    registry = tmp_path / "registry"
    (registry / "default").mkdir(parents=True)
    (registry / "default/cycles.json").write_text(json.dumps(CYCLES))
    address = f"127.0.0.1:{free_port()}"
    settings = {
        "KAFKA__BROKERS": kafka,
        "KAFKA__GROUP": "monitored",
        "INPUT__TOPICS": TOPIC,
        "OUTPUT__TOPIC": "monitored-aspects",
        "OUTPUT__DEAD_LETTER_TOPIC": "monitored-aspects-dlq",
        "HTTP__LISTEN": address,
        "HTTP__API": "true",
        "STORE__URL": str(tmp_path / "store.db"),
        "METRICS__META_FIELDS": "store",
        "MODEL__REGISTRY": str(registry),
        # The second round of reviews must run batches too.
        "MODEL__REUSE_REPEATS": "false",
        "EVALUATE__SCHEDULE": "*/2 * * * * *",
        "RETRAIN__RECIPE": "config/recipes/smoke-retrain.toml",
    }
    earlier = [event | {"meta": {"store": event["meta"]["hotel"]}} for event in hotels()]
    store = ["--store", settings["STORE__URL"]]
    subprocess.run([binary, "collect", saved(earlier, tmp_path), *store], check=True)
    prometheus = start_prometheus(start, programs, tmp_path, address)
    produce(kafka)
    daemon = start(
        [binary, "run", "--config", "config/restaurants.toml"],
        cwd=PROJECT,
        env=os.environ | {f"ASPECTD__{key}": value for key, value in settings.items()},
    )

    def running(result):
        assert daemon.poll() is None, "the daemon has exited"
        return result

    def scraped(query):
        eventually(
            f"both jobs have {query}",
            lambda: running(len(ask(prometheus, f"count by (job) ({query})")) == len(JOBS)),
        )

    eventually("the daemon is ready", lambda: running(get(f"http://{address}/readyz") is not None))
    eventually("Prometheus is ready", lambda: get(f"{prometheus}/-/ready"))
    request = urllib.request.Request(
        f"http://{address}/v1/analyze",
        json.dumps(REVIEWS[0]).encode(),
        {"Content-Type": "application/json"},
    )
    urllib.request.urlopen(request, timeout=60).close()

    # The first records create the series, and the second make them rise, which a rate needs.
    scraped(f"sum by (job) (aspectd_reviews_total) >= {len(REVIEWS)}")
    scraped("sum by (job) (aspectd_dead_letters_total) >= 1")
    scraped("aspectd_api_requests_total > 0")
    produce(kafka)
    scraped(f"sum by (job) (aspectd_reviews_total) >= {2 * len(REVIEWS)}")
    scraped("sum by (job) (aspectd_dead_letters_total) >= 2")
    scraped("aspectd_consumer_lag_records")
    scraped("aspectd_retrain_f1_ratio")
    scraped("aspectd_store_failing == 0")
    scraped("aspectd_rising_complaint_ratio")
    scraped("aspectd_held_out_f1_ratio")
    scraped("aspectd_evaluation_last_success_timestamp_seconds > 0")

    metrics = get(f"http://{address}/metrics")
    assert metrics
    promtool(programs, "check", "metrics", stdin=metrics)
    check_alerts(prometheus)
    for job in JOBS:
        check_dashboard(prometheus, job)
