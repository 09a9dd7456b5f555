"""Each way of installing gives a binary that needs nothing from the checkout."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from conftest import PROJECT, onnx_runtime

RECIPE = """
schema = "aspectd.recipe/1"
name = "mine"
data_dir = "."
dev = ["dev"]
data = { dev.files = ["dev.jsonl"], own.files = ["own.jsonl"] }
stage = [{ name = "tuned", start_from = "live", train = [{ data = "own" }] }]
"""


@pytest.fixture
def place():
    """Outside pytest's folders, which no other user may enter."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def build(place, binary):
    """Runs a command in a copy of the checkout, and then deletes the copy.

    Its `cargo` has the tests' profile and target folder, so only our own crates are compiled.
    """
    checkout = place / place.name
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=PROJECT, text=True)
    for name in filter(None, names.split("\0")):
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / name, checkout / name, follow_symlinks=False)
    commit = "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm t"
    subprocess.run(commit, shell=True, cwd=checkout, check=True)
    (place / ".cargo").mkdir()
    profile = place / ".cargo/config.toml"
    shutil.copy(PROJECT / "tests/profile.toml", profile)

    def build(*command):
        command = [str(part).format(checkout=checkout, profile=profile) for part in command]
        variables = os.environ | {"CARGO_TARGET_DIR": str(binary.parents[1])}
        output = subprocess.check_output(command, cwd=checkout, env=variables, text=True)
        cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        for folder in [checkout, *cargo_home.glob(f"git/*/{checkout.name}-*")]:
            shutil.rmtree(folder)
        return output

    return build


def assert_works(program, place, start, **variables):
    empty = place / "empty"
    empty.mkdir()
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    variables |= {"PATH": "/nonexistent", "HOME": "/nonexistent"}
    demo = subprocess.check_output([program, "demo"], cwd=empty, env=variables, text=True, **user)
    assert "[service]" in demo

    # This runs as the tests' own user, whose cache already holds PyTorch.
    (empty / "recipe.toml").write_text(RECIPE)
    for name, text in [("dev", "We came late."), ("own", "We left early.")]:
        (empty / f"{name}.jsonl").write_text(f'{{"text": "{text}", "aspects": []}}')
    command = [program, "train", "recipe.toml", "--out", "bundle", "--work", "work"]
    training = start(command, cwd=empty, stderr=subprocess.PIPE, text=True)
    assert any("steps on" in line for line in training.stderr)


def test_cargo_install_from_git(build, place, binary, start):
    source = ["--git", "file://{checkout}"]
    library = shutil.copy(onnx_runtime(binary), place)
    build("cargo", "install", "--locked", "--root", place, "--config", "{profile}", *source)
    assert_works(place / "bin/aspectd", place, start, ORT_DYLIB_PATH=library)


def test_the_release_archive(build, place, start):
    with tarfile.open(build("scripts/release", place).strip()) as archive:
        archive.extractall(place, filter="tar")
    [program] = place.glob("aspectd-*/bin/aspectd")
    assert_works(program, place, start)
    assert (program.parent / "../tests/fixtures/labelled/dev.jsonl").exists()
    complete = "source ../completions/aspectd.bash; COMP_WORDS=(aspectd retr); COMP_CWORD=1; "
    complete += "_aspectd aspectd retr aspectd; echo $COMPREPLY"
    assert subprocess.check_output(["bash", "-c", complete], cwd=program.parent) == b"retrain\n"


def test_each_members_package_holds_the_files_that_it_embeds():
    for package, files in {
        "aspectd-core": ["taxonomy/presets/restaurant.toml", "meaning/table.bin"],
        "aspectd-store": ["migrations/1.sql"],
        "aspectd-inference": ["builtin/default/cpu.onnx", "builtin/default/words.q4"],
        "aspectd-server": ["builtin/sample-reviews.jsonl"],
        "aspectd-training": ["builtin/datasets.toml", "trainer/aspectd_trainer/fit.py"],
    }.items():
        command = ["cargo", "package", "--list", "--allow-dirty", "--package", package]
        assert set(files) <= set(subprocess.check_output(command, cwd=PROJECT, text=True).split())


def test_the_first_run_gets_its_runtime_under_python_3_10(binary, programs, tmp_path):
    variables = os.environ | {"PATH": str(programs), "ASPECTD__CACHE_DIR": str(tmp_path)}
    assert b"3.10" in subprocess.check_output(["python3", "--version"], env=variables)
    subprocess.run([binary, "analyze", "--text", "Fine."], env=variables, check=True)
    assert list(tmp_path.glob("onnxruntime-*/onnxruntime/capi/libonnxruntime.so.*"))
