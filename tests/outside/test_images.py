"""What can be checked of the Dockerfile and the Compose file without a container engine."""

import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from conftest import PROJECT

DOCKERFILE = (PROJECT / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def services(programs):
    command = [programs / "docker-compose", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=PROJECT))["services"]


def test_compose_mounts_files_that_exist_and_builds_a_target_that_does(services):
    for service in services.values():
        for volume in service.get("volumes", []):
            assert Path(volume["source"]).is_file()
    assert f" AS {services['aspectd']['build']['target']}\n" in DOCKERFILE


def test_the_binary_accepts_the_settings_in_compose(services, binary):
    variables = [f"{name}={value}" for name, value in services["aspectd"]["environment"].items()]
    subprocess.run(["env", *variables, binary, "analyze", "--text", "Fine."], check=True)


def test_prometheus_accepts_the_files_that_compose_mounts(services, programs, tmp_path):
    for volume in services["prometheus"]["volumes"]:
        shutil.copy(volume["source"], tmp_path / Path(volume["target"]).name)
    command = [programs / "promtool", "check", "config", tmp_path / "prometheus.yml"]
    subprocess.run(command, check=True)


def test_the_chart_names_the_images_of_this_version():
    version = tomllib.loads((PROJECT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    chart = yaml.safe_load((PROJECT / "helm/aspectd/Chart.yaml").read_text())
    assert chart["appVersion"] == version


def test_the_cuda_image_has_the_onnx_runtime_that_the_binary_would_install():
    source = (PROJECT / "src/inference/runtime/library.rs").read_text()
    [version] = re.findall(r'^const VERSION: &str = "(.*)";$', source, re.MULTILINE)
    assert f"ARG ONNXRUNTIME={version}\n" in DOCKERFILE
