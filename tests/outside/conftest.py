"""Tests that look at aspectd through other programs: Helm, Prometheus, Chromium, Cargo, ONNX."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

PROJECT = Path(__file__).resolve().parents[2]

expect.set_options(timeout=float(os.environ.get("BROWSER_TIMEOUT_MS", 120_000)))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(what, attempt):
    """The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline:
        if result := attempt():
            return result
        time.sleep(0.2)
    pytest.fail(f"waited in vain until {what}")


def get(url):
    """The body, if the answer is a success."""
    try:
        with urllib.request.urlopen(url, timeout=10) as response:
            return response.read().decode()
    except OSError:
        return None


def onnx_runtime(binary):
    """The library that the binary installs for itself."""
    subprocess.run([binary, "analyze", "--device", "cpu", "--text", "Fine."], check=True)
    cache = Path(subprocess.check_output(PROJECT / "scripts/cache-dir", text=True).strip())
    return max(cache.glob("onnxruntime-[0-9]*/onnxruntime/capi/libonnxruntime.so.*"))


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")) / "release/aspectd"


@pytest.fixture(scope="session")
def programs():
    """The folder of helm, prometheus, promtool, docker-compose and an old Python."""
    script = PROJECT / "scripts/programs"
    return Path(subprocess.check_output(script, text=True).strip())


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The address of an Apache Kafka that creates topics on first use."""
    port = free_port()
    environment = os.environ | {
        "KAFKA_PORT": str(port),
        "KAFKA_CONTROLLER_PORT": str(free_port()),
        "KAFKA_DIR": str(tmp_path_factory.mktemp("kafka")),
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
    }
    subprocess.run([PROJECT / "scripts/kafka", "start"], env=environment, check=True)
    yield f"127.0.0.1:{port}"
    subprocess.run([PROJECT / "scripts/kafka", "kill"], env=environment, check=True)


@pytest.fixture
def start():
    """Starts a process that is killed when the test ends."""
    with ExitStack() as stack:

        def start(command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails the test if the page throws, breaks its policy or asks another origin."""
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    problems, requests = [], []
    page.on("pageerror", problems.append)
    page.on("console", lambda line: "Content Security" in line.text and problems.append(line))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert problems == []
    assert len({url.split("/")[2] for url in requests}) == 1
    page.close()
