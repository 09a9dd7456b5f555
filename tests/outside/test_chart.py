"""The Helm chart: what it renders, what it refuses, and the binary inside its pods."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from confluent_kafka import Consumer, Producer
from conftest import PROJECT, eventually, free_port, get, onnx_runtime

CHART = PROJECT / "helm/aspectd"
EXAMPLES = sorted(file.stem for file in (CHART / "examples").iterdir())
# Kubernetes' schemas do not cover these.
CUSTOM_KINDS = {"ScaledObject", "TriggerAuthentication", "ServiceMonitor", "PrometheusRule"}
EVERYTHING = {
    part: {"enabled": True}
    for part in [
        "retrain",
        "keda",
        "serviceMonitor",
        "prometheusRule",
        "dashboard",
        "networkPolicy",
    ]
} | {"collect": {"enabled": True, "page": False}}


class Helm:
    def __init__(self, programs):
        self.program = programs / "helm"

    def run(self, command, values, example=None):
        files = ["--values", CHART / f"examples/{example}.yaml"] if example else []
        return subprocess.run(
            [self.program, *command, CHART, "--namespace", "shop", *files, "--values", "-"],
            input=yaml.safe_dump(values),
            capture_output=True,
            text=True,
        )

    def objects(self, values, example=None, release="aspectd"):
        result = self.run(["template", release], values, example)
        assert result.returncode == 0, result.stderr
        return [found for found in yaml.safe_load_all(result.stdout) if found]

    def render(self, values, example=None, release="aspectd"):
        """The objects by kind, but for `Dashboard`, `CollectService` and `CollectStatefulSet`."""

        def name(found):
            if "aspectd.json" in found.get("data", {}):
                return "Dashboard"
            return "Collect" * found["metadata"]["name"].endswith("-collect") + found["kind"]

        return {name(found): found for found in self.objects(values, example, release)}


@pytest.fixture
def helm(programs):
    return Helm(programs)


def daemon_of(chart):
    return chart["StatefulSet"]["spec"]["template"]


def collector_of(chart):
    return chart["CollectStatefulSet"]["spec"]["template"]


def job_of(chart):
    return chart["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]


def settings_of(chart):
    return tomllib.loads(chart["ConfigMap"]["data"]["aspectd.toml"])


@pytest.mark.parametrize(
    ("example", "values"),
    [(None, {}), (None, EVERYTHING), *((example, {}) for example in EXAMPLES)],
    ids=["defaults", "everything", *EXAMPLES],
)
def test_the_chart_lints_and_fits_the_schemas_of_old_and_new_kubernetes(helm, example, values):
    lint = helm.run(["lint", "--strict"], values, example)
    assert lint.returncode == 0, lint.stdout
    for found in helm.objects(values, example):
        if found["kind"] not in CUSTOM_KINDS:
            for version in ["1.29", "1.37"]:
                kubernetes_validate.validate(found, version, strict=True)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("replicas: 2", "replicas"),
        ("retrain: {enable: true}", "enable"),
        ("retrain: {schedule: weekly}", "schedule"),
        ("keda: {minReplicas: 0}", "minReplicas"),
        ("keda: {enabled: true, minReplicas: 7}", "keda.maxReplicas"),
        ("keda: {enabled: true, utilisation: {prometheusUrl: 'http://p'}}", "serviceMonitor"),
        ("config: {kafka: {broker: k}}", "broker"),
        ("config: {kafka: {delivery: twice}}", "delivery"),
        ("config: {kafka: {instance_id: a}}", "staticMembership"),
        ("config: {kafka: {properties: {sasl.password: a}}}", "sasl.password"),
        ("config: {model: {registry_options: {aws_secret_access_key: a}}}", "secret_access_key"),
        ("config: {http: {token: a}}", "http.token"),
        ("config: {http: {api: true}}", "config.http.public"),
        ("collect: {enabled: true}", "collect.page"),
        ("collect: {enabled: true, page: false, replicaCount: 2}", "collect.postgres"),
        ("config: {store: {url: 'postgres://me:pw@db/a'}}", "store.url"),
        ("config: {http: {listen: '127.0.0.1:9464'}}", "listen"),
        ("config: {retrain: {schedule: '0 3 * * *'}}", "retrain.enabled"),
        ("config: {evaluate: {schedule: '0 3 * * *'}}", "retrain.data.existingClaim"),
        ("{config: {model: {registry: 's3://a'}}, registry: {enabled: true}}", "two registries"),
        ("prometheusRule: {enabled: true, disabledAlerts: [Nonesuch]}", "Nonesuch"),
        (
            "{keda: {enabled: true}, config: {kafka: {properties: {security.protocol: SASL_SSL}}}}",
            "keda.secretTargetRef",
        ),
    ],
)
def test_a_wrong_value_is_refused_by_name(helm, values, named):
    result = helm.run(["template"], yaml.safe_load(values))
    assert result.returncode != 0
    assert named in result.stderr


def test_probes_and_scrapes_follow_tls_and_pods_ask_for_their_azure_identity(helm):
    http = {"tls_cert_file": "/run/secrets/tls/tls.crt", "tls_key_file": "/run/secrets/tls/tls.key"}
    account = {"annotations": {"azure.workload.identity/client-id": "a"}}
    found = helm.render(EVERYTHING | {"config": {"http": http}, "serviceAccount": account})
    pod = found["StatefulSet"]["spec"]["template"]
    assert pod["spec"]["containers"][0]["livenessProbe"]["httpGet"]["scheme"] == "HTTPS"
    assert found["ServiceMonitor"]["spec"]["endpoints"][0]["scheme"] == "https"
    for template in (pod, found["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]):
        assert template["metadata"]["labels"]["azure.workload.identity/use"] == "true"


def test_settings_keep_their_types_and_lose_their_nulls(helm):
    kafka = {
        "brokers": ["a:1", "b:2"],
        "max_in_flight_bytes": 8_000_000_000,
        "properties": {"linger.ms": 0, "client.id": 'a "b" \\ <é>\n', "check.crcs": False},
    }
    config = {
        "kafka": kafka,
        "input": {"max_failure_share": 0.5, "meta_fields": [], "id_field": None},
        "log": None,
        "taxonomy": {"categories": {"food & drink": {"zh": ["汤"]}}},
    }
    settings = settings_of(helm.render({"config": config}))
    # As JSON, since 1.0 equals 1 in Python.
    assert json.dumps(settings["kafka"], sort_keys=True) == json.dumps(kafka, sort_keys=True)
    assert settings["input"] == {"max_failure_share": 0.5, "meta_fields": []}
    assert settings["taxonomy"] == config["taxonomy"]
    assert "log" not in settings


def test_a_longer_drain_rolls_the_pods_and_lengthens_their_grace(helm):
    before = daemon_of(helm.render({}))
    after = daemon_of(helm.render({"config": {"kafka": {"drain_timeout_ms": 1_200_500}}}))
    assert daemon_of(helm.render({"replicaCount": 5})) == before
    assert after["metadata"]["annotations"] != before["metadata"]["annotations"]
    assert before["spec"]["terminationGracePeriodSeconds"] > 20 + 15
    assert after["spec"]["terminationGracePeriodSeconds"] > 1200.5 + 15


def test_every_pod_meets_the_restricted_profile(helm):
    chart = helm.render(EVERYTHING, "sasl")
    for pod in [daemon_of(chart)["spec"], job_of(chart)["spec"], collector_of(chart)["spec"]]:
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert pod["automountServiceAccountToken"] is pod["enableServiceLinks"] is False
        for container in pod.get("initContainers", []) + pod["containers"]:
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": True,
            }


def test_the_job_is_no_replica_and_does_not_repeat_a_rejection(helm):
    chart = helm.render({"retrain": {"enabled": True}}, "gpu", release="a" * 53)
    budget = chart["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"]
    for selector in [chart["Service"]["spec"]["selector"], budget]:
        assert selector.items() <= daemon_of(chart)["metadata"]["labels"].items()
        assert not selector.items() <= job_of(chart)["metadata"]["labels"].items()
    assert "INSTANCE_ID" in str(daemon_of(chart)) and "nvidia" in str(daemon_of(chart))
    assert "INSTANCE_ID" not in str(job_of(chart)) and "nvidia" not in str(job_of(chart))

    assert len(chart["CronJob"]["metadata"]["name"]) <= 52
    schedule = chart["CronJob"]["spec"]
    assert schedule["concurrencyPolicy"] == "Forbid"
    rule = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [2, 3]}}
    assert rule in schedule["jobTemplate"]["spec"]["podFailurePolicy"]["rules"]


def test_an_object_store_needs_no_claim_and_the_job_may_have_its_own_key(helm):
    chart = helm.render(
        {
            "config": {"model": {"registry": "s3://models/shop"}},
            "env": [{"name": "KEY", "value": "reader"}],
            "retrain": {"enabled": True, "env": [{"name": "KEY", "value": "writer"}]},
        }
    )
    assert settings_of(chart)["model"]["registry"] == "s3://models/shop"
    assert "persistentvolumeclaim" not in str(chart).lower()
    for pod, key in [(daemon_of(chart), "reader"), (job_of(chart), "writer")]:
        variables = pod["spec"]["containers"][0]["env"]
        assert [found["value"] for found in variables if found["name"] == "KEY"] == [key]


def test_keda_also_scales_on_how_busy_this_releases_workers_are(helm):
    keda = {"enabled": True, "utilisation": {"prometheusUrl": "http://prometheus:9090"}}
    chart = helm.render({"keda": keda, "serviceMonitor": {"enabled": True}})
    lag, busy = chart["ScaledObject"]["spec"]["triggers"]
    assert [lag["type"], busy["type"]] == ["kafka", "prometheus"]
    query = busy["metadata"].pop("query")
    assert busy["metadata"] == {"serverAddress": "http://prometheus:9090", "threshold": "0.5"}
    assert query.startswith("sum(rate(aspectd_busy_seconds_total{")
    assert f'job="{chart["ServiceMonitor"]["metadata"]["name"]}"' in query


@pytest.mark.parametrize("topics", [["a", "b"], "a, b"])
def test_keda_owns_the_replica_count_and_watches_what_the_daemon_reads(helm, topics):
    config = {"kafka": {"brokers": ["k:1", "k:2"], "group": "g"}, "input": {"topics": topics}}
    chart = helm.render({"config": config, "keda": {"lagThreshold": 2_000_000}}, "sasl")
    assert "replicas" not in chart["StatefulSet"]["spec"]
    metadata = {
        "bootstrapServers": "k:1,k:2",
        "consumerGroup": "g",
        "lagThreshold": "2000000",
        "offsetResetPolicy": "earliest",
        "sasl": "scram_sha512",
        "tls": "enable",
    }
    reference = {"name": chart["TriggerAuthentication"]["metadata"]["name"]}
    assert chart["ScaledObject"]["spec"]["triggers"] == [
        {"type": "kafka", "metadata": metadata | {"topic": topic}, "authenticationRef": reference}
        for topic in "ab"
    ]


def test_the_alerts_and_the_dashboard_arrive_unchanged(helm):
    chart = helm.render({"prometheusRule": {"enabled": True}, "dashboard": {"enabled": True}})
    alerts, dashboard = CHART / "files/alerts.yaml", CHART / "files/dashboard.json"
    assert chart["PrometheusRule"]["spec"] == yaml.safe_load(alerts.read_text())
    assert chart["Dashboard"]["data"]["aspectd.json"].strip() == dashboard.read_text().strip()


def test_a_release_alerts_on_its_own_replicas_only(helm, programs, tmp_path):
    options = {"alertLabels": {"team": "voice"}, "disabledAlerts": ["AspectdCpuFallback"]}
    chart = helm.render({"prometheusRule": options}, "cpu", release="eu")
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(chart["PrometheusRule"]["spec"]))
    own = f'job="{chart["Service"]["metadata"]["name"]}", namespace="shop"'
    others = ['job="us-aspectd", namespace="shop"', 'job="eu-aspectd", namespace="trial"']
    case = {
        "input_series": [
            {"series": f"{metric}{{{labels}}}", "values": "1+0x10"}
            for metric in ["aspectd_model_refused", "aspectd_cpu_fallback"]
            for labels in [own, *others]
        ],
        "promql_expr_test": [
            {
                "expr": "count by (namespace, job, team) (ALERTS)",
                "eval_time": "10m",
                "exp_samples": [{"labels": f'{{{own}, team="voice"}}', "value": 1}],
            }
        ],
    }
    cases = {"rule_files": ["rules.yaml"], "tests": [case | {"interval": "1m"}]}
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump(cases))
    subprocess.run([programs / "promtool", "test", "rules", tmp_path / "cases.yaml"], check=True)


@pytest.fixture(scope="module")
def image(binary):
    """What the image holds, outside pytest's folders, which no other user may enter."""
    library = onnx_runtime(binary)
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder)
        for source, place in [(binary, "bin/aspectd"), (library, "lib/libonnxruntime.so")]:
            (image / place).parent.mkdir()
            shutil.copy(source, image / place)
        shutil.copytree(PROJECT / "models/default", image / "bundle")
        for path in [image, *image.rglob("*")]:
            path.chmod(0o755)
        yield image


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout"
    key = tmp_path_factory.mktemp("authority") / "key"
    certificate = subprocess.check_output([*request.split(), key], text=True)
    return {
        "aspectd-kafka": {"username": "app", "password": "007", "ca.crt": certificate},
        "aspectd-page": {"token": "s3cret"},
        "aspectd-store": {"url": "postgres://app:007@db/reviews"},
    }


class Container:
    """Stands in for the kubelet: each mount is a folder of a tree that is otherwise read-only."""

    def __init__(self, chart, pod, container, image, secrets):
        self.image, self.spec = image, container
        self.root = Path(tempfile.mkdtemp(dir=image))
        self.mounts = [mount["mountPath"] for mount in container["volumeMounts"]]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        writable = []
        volumes.setdefault("store", {"persistentVolumeClaim": {}})
        for mount in container["volumeMounts"]:
            folder, volume = Path(self.moved(mount["mountPath"])), volumes[mount["name"]]
            folder.mkdir(parents=True)
            if "configMap" in volume:
                assert volume["configMap"]["name"] == chart["ConfigMap"]["metadata"]["name"]
                for name, text in chart["ConfigMap"]["data"].items():
                    (folder / name).write_text(self.moved(text))
            elif "secret" in volume:
                for name, text in secrets[volume["secret"]["secretName"]].items():
                    (folder / name).write_text(text)
            elif not mount.get("readOnly"):
                writable.append(folder)
        for path in [self.root, *self.root.rglob("*")]:
            path.chmod(0o777 if path in writable else 0o555)

        # With no PATH there is no pip to install anything with.
        env = {"PATH": "/nonexistent", "TMPDIR": f"{self.root}/tmp"}
        for variable in container["env"]:
            match variable.get("valueFrom"):
                case None:
                    env[variable["name"]] = self.moved(variable["value"])
                case {"secretKeyRef": {"name": name, "key": key}}:
                    env[variable["name"]] = secrets[name][key]
                case {"fieldRef": {"fieldPath": "metadata.name"}}:
                    env[variable["name"]] = "aspectd-0"
                case {"resourceFieldRef": {"resource": "limits.cpu"}}:
                    env[variable["name"]] = str(container["resources"]["limits"]["cpu"])
                case other:
                    pytest.fail(f"cannot stand in for {other}")
        self.options = {"env": env, "cwd": self.root, "text": True}
        if os.geteuid() == 0:
            user, group = (pod["securityContext"][key] for key in ["runAsUser", "runAsGroup"])
            self.options |= {"user": user, "group": group, "extra_groups": []}

    def moved(self, text):
        return re.sub("|".join(self.mounts), lambda path: f"{self.root}{path[0]}", text)

    def command(self, *extra):
        return [self.image / "bin/aspectd", *map(self.moved, self.spec["args"]), *extra]

    def run(self, command):
        return subprocess.run(command, capture_output=True, timeout=180, **self.options)

    def probe(self, name):
        request = self.spec[name]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.spec["ports"]}
        return get(f"http://127.0.0.1:{ports[request['port']]}{request['path']}")


@pytest.fixture
def deploy(helm, kafka, image, secrets):
    """Gives an example's containers by name, with only the addresses and the group changed."""

    def deploy(example):
        config = {
            "kafka": {"brokers": [kafka], "group": f"chart-{example}"},
            "http": {"listen": f"0.0.0.0:{free_port()}"},
        }
        chart = helm.render({"config": config}, example)
        pods = [daemon_of(chart), *([job_of(chart)] if "CronJob" in chart else [])]
        return {
            container["name"]: Container(chart, pod["spec"], container, image, secrets)
            for pod in pods
            for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
        }

    return deploy


def wait_until_ready(container, process):
    def is_ready():
        assert process.poll() is None
        return container.probe("startupProbe")

    eventually("the replica is ready", is_ready)
    assert container.probe("readinessProbe") and container.probe("livenessProbe")


@pytest.fixture(scope="module")
def review(kafka):
    producer = Producer({"bootstrap.servers": kafka})
    producer.produce("reviews", json.dumps({"id": "chart", "text": "The soup was great."}))
    assert producer.flush(60) == 0


@pytest.mark.parametrize("example", [None, *(name for name in EXAMPLES if name != "cpu")])
def test_a_replica_becomes_ready(deploy, start, review, example):
    daemon = deploy(example)["aspectd"]
    # The image here has ONNX Runtime's CPU build.
    flags = ["--device", "cpu"] if example == "gpu" else []
    wait_until_ready(daemon, start(daemon.command(*flags), **daemon.options))


def test_the_collector_gets_postgres_from_a_secret_and_the_job_reads_it_too(helm):
    chart = helm.render({"retrain": {"enabled": True}}, "answers")
    source = {"secretKeyRef": {"name": "aspectd-store", "key": "url"}}
    for pod in (collector_of(chart), job_of(chart)):
        variables = pod["spec"]["containers"][0]["env"]
        assert {"name": "ASPECTD__STORE__URL", "valueFrom": source} in variables
    assert "volumeClaimTemplates" not in chart["CollectStatefulSet"]["spec"]
    labels = collector_of(chart)["metadata"]["labels"].items()
    assert chart["CollectService"]["spec"]["selector"].items() <= labels
    assert not chart["Service"]["spec"]["selector"].items() <= labels


def test_the_collector_keeps_a_replicas_quotes_on_its_volume(helm, kafka, image, secrets, start):
    producer = Producer({"bootstrap.servers": kafka})
    producer.produce("for-the-store", json.dumps({"text": "Our room was damp."}))
    assert producer.flush(60) == 0
    port = free_port()
    config = {
        "kafka": {"brokers": [kafka], "group": "chart-store"},
        "input": {"topics": ["for-the-store"]},
        "output": {"topic": "to-the-store"},
        "http": {"listen": f"0.0.0.0:{port}", "public": True},
    }
    chart = helm.render({"config": config, "collect": {"enabled": True}})
    [claim] = chart["CollectStatefulSet"]["spec"]["volumeClaimTemplates"]
    assert claim["metadata"]["name"] == "store"
    daemon, collector = (
        Container(chart, pod["spec"], pod["spec"]["containers"][0], image, secrets)
        for pod in (daemon_of(chart), collector_of(chart))
    )
    start(daemon.command("--listen", f"127.0.0.1:{free_port()}"), **daemon.options)
    wait_until_ready(collector, start(collector.command(), **collector.options))
    report = f"http://127.0.0.1:{port}/v1/report"
    eventually("the quote is on the page", lambda: "Our room was damp." in (get(report) or ""))
    assert (collector.root / "var/lib/aspectd/store/aspectd.db").exists()


def test_a_gpu_replica_does_not_fall_back_to_the_cpu(deploy):
    daemon = deploy("gpu")["aspectd"]
    result = daemon.run(daemon.command())
    assert result.returncode == 1
    assert "cuda" in result.stderr.lower()


def test_a_cpu_replica_turns_a_review_into_an_event_and_stops_in_time(deploy, start, kafka, review):
    daemon = deploy("cpu")["aspectd"]
    daemon.options["env"]["ASPECTD__OUTPUT__TOPIC"] = "chart-events"
    process = start(daemon.command(), **daemon.options)
    wait_until_ready(daemon, process)

    reader = {"group.id": "chart-reader", "auto.offset.reset": "earliest"}
    consumer = Consumer({"bootstrap.servers": kafka, "allow.auto.create.topics": True} | reader)
    consumer.list_topics("chart-events", timeout=60)
    consumer.subscribe(["chart-events"])

    def our_event():
        assert process.poll() is None
        records = consumer.consume(1000, timeout=0.5)
        events = [json.loads(record.value()) for record in records if not record.error()]
        return next((event for event in events if event["review_id"] == "chart"), None)

    event = eventually("the review's event arrives", our_event)
    consumer.close()
    assert [aspect["term"] for aspect in event["aspects"]] == ["soup"]
    process.terminate()
    assert process.wait(timeout=40) == 0


def test_only_the_job_can_write_to_the_registry(deploy, image):
    containers = deploy("retrain")
    for name, status in [("retrain", 0), ("aspectd", 1)]:
        program, _, *settings = containers[name].command()
        result = containers[name].run([program, "models", "publish", image / "bundle", *settings])
        assert result.returncode == status, result.stderr


def test_the_job_fetches_data_to_where_retraining_looks_for_it(deploy):
    containers = deploy("retrain")
    fetch, retrain = containers["fetch"], containers["retrain"]
    # Nothing listens there, so the call and the sets' names are tried without a download.
    result = fetch.run(fetch.command("--mirror", f"http://127.0.0.1:{free_port()}"))
    assert "cannot download" in result.stderr
    assert (fetch.root / "var/lib/aspectd/data").stat().st_mode & 0o200
    assert "/var/lib/aspectd/data" in retrain.run(retrain.command()).stderr


def test_with_the_open_model_the_job_downloads_no_research_data(helm):
    def steps(config):
        chart = helm.render({"config": config}, "retrain")
        return job_of(chart)["spec"].get("initContainers", [])

    assert "semeval2016" in steps({})[0]["args"]
    assert steps({"model": {"builtin": "open"}}) == []
