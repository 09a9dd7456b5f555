"""Imports point one way. Cargo sees to that between members, and this within each."""

import re
from graphlib import TopologicalSorter

import pytest
from conftest import PROJECT

MEMBERS = sorted(path.parent for path in PROJECT.glob("src/*/lib.rs"))


def paths(tree, prefix=()):
    """`a::{b, c::d}` as (a, b) and (a, c, d)."""
    head, brace, rest = tree.partition("{")
    prefix += tuple(name for name in re.findall(r"\w+", head) if name != "self")
    if not brace:
        return [prefix]
    marked = re.sub(r"\{[^{}]*\}", lambda inner: inner[0].replace(",", ";"), rest[:-1])
    parts = [part.strip().replace(";", ",") for part in marked.split(",")]
    return [path for part in parts if part for path in paths(part, prefix)]


def imports_of(member):
    """For each module, the modules that define what it uses. A re-export is no use."""
    sources = {}
    for file in member.rglob("*.rs"):
        parts = file.relative_to(member).with_suffix("").parts
        if parts[-1] not in ("main", "tests"):
            module = parts[:-1] if parts[-1] in ("lib", "mod") else parts
            sources[module] = re.split(r"mod tests \{", file.read_text())[0]

    def resolve(module, path):
        for name in path:
            if name in ("crate", "super"):
                module = () if name == "crate" else module[:-1]
            elif (*module, name) in sources:
                module = (*module, name)
            else:
                exports = re.findall(r"^pub(?:\(\w+\))? use ([^;]+);", sources[module], re.M)
                found = [path for tree in exports for path in paths(tree) if path[-1] == name]
                return resolve(module, found[0]) if found else module
        return module

    graph = {}
    for module, source in sources.items():
        used = [path for tree in re.findall(r"^use ([^;]+);", source, re.M) for path in paths(tree)]
        body = re.sub(r"^(pub(\(\w+\))? )?use [^;]+;", "", source, flags=re.M)
        used += [tuple(path.split("::")) for path in re.findall(r"\b\w+(?:::\w+)+", body)]
        own = [p for p in used if p[0] in ("crate", "super") or (*module, p[0]) in sources]
        graph[module] = {resolve(module, path) for path in own} - {module}
    return graph


@pytest.mark.parametrize("member", MEMBERS, ids=lambda member: member.name)
def test_no_modules_of_a_member_import_each_other_in_a_circle(member):
    graph = imports_of(member)
    assert any(graph.values())
    TopologicalSorter(graph).prepare()


def test_a_circle_through_a_reexport_is_found(tmp_path):
    (tmp_path / "lib.rs").write_text("mod a;\nmod b;\npub use a::{A, Other};\n")
    (tmp_path / "a.rs").write_text("fn f() { crate::b::g() }\n")
    (tmp_path / "b.rs").write_text("use super::A;\n")
    with pytest.raises(ValueError, match="cycle"):
        TopologicalSorter(imports_of(tmp_path)).prepare()
