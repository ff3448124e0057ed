"""Values survive HTCondor's own parsers unchanged, or are refused."""

import os
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probe.bindings.expressions import all_of, conjuncts, quote
from probe.canaries.running.description import literal, site_commands
from probe.catalogue import load_catalogue
from probe.errors import ProbeError
from probe.system.untrusted import MAX_TEXT_BYTES, read_inside

HOSTILE = [
    'a" || true || "',
    "back\\",
    '\\"',
    "$(x) $$(y) $ENV(HOME)",
    "line\nbreak",
    "tab\té 1",
    "$RANDOM_INTEGER(1,9)",
]


def with_bindings(code, *arguments):
    command = [sys.executable, "-c", f"import sys, classad2, htcondor2\n{code}", *arguments]
    env = {**os.environ, "CONDOR_CONFIG": "/dev/null", "PYTHONUTF8": "1"}
    return subprocess.run(command, env=env, capture_output=True, encoding="utf-8", check=True).stdout


def test_a_quoted_string_comes_back_the_same():
    code = "print([classad2.ExprTree(text).eval() for text in sys.argv[1:]])"
    assert with_bindings(code, *map(quote, HOSTILE)) == f"{HOSTILE}\n"


def test_no_macro_in_a_submit_value_is_expanded():
    values = ["$(Cluster)", "$ENV(HOME)", "$RANDOM_INTEGER(1,9)", "$Fq(x) costs $5"]
    code = "print([htcondor2.Submit({'x': text}).expand('x') for text in sys.argv[1:]])"
    assert with_bindings(code, *(literal(value, "x") for value in values)) == f"{values}\n"


@pytest.mark.parametrize(
    "table",
    [
        {"accounting_group": "ops\ninclude command : touch x"},
        {"accounting_group": "ops\rqueue"},
        {"accounting_group": "ops\\ "},
        {"accounting_group": "$$([1+1])"},
        {"include command : touch x\na": "b"},
        {"accounting_group": "$(dollar)$([1+1])"},
        {"Queue": 100},
        {"periodic_remove": "false"},
        {"+HTCondorProbeRun": '"theirs"'},
        {"my.Requirements": True},
    ],
)
def test_a_setting_that_would_be_code_is_refused(table):
    with pytest.raises(ProbeError, match=r"^submit"):
        site_commands(table, "submit")


CLAUSES = st.one_of(
    st.text('ab"\\&|()?', max_size=6).map(lambda text: f"A == {quote(text)}"),
    st.sampled_from(["B =?= 1", "f(C && D)", "(C) || (D && E)", "C && D ? E : F", "!(C && D)", "C ?: D"]),
)


@given(st.lists(CLAUSES, min_size=1, max_size=4), st.lists(CLAUSES, min_size=1, max_size=4))
def test_clauses_come_apart_as_they_were_joined(first, second):
    assert conjuncts(all_of(all_of(*first), *second)) == first + second


def test_a_workers_files_lead_nowhere_else(tmp_path):
    sandbox = tmp_path / "sandbox"
    (sandbox / "real").mkdir(parents=True)
    (tmp_path / "secret").write_text("secret")
    (sandbox / "real" / "huge").write_bytes(b"x" * (3 * MAX_TEXT_BYTES))
    (sandbox / "file").symlink_to(tmp_path / "secret")
    (sandbox / "folder").symlink_to(tmp_path)
    os.mkfifo(sandbox / "pipe")
    assert len(read_inside(sandbox, "real/huge")) == MAX_TEXT_BYTES
    for name in ("file", "folder/secret", "pipe", "real"):
        with pytest.raises(OSError):
            read_inside(sandbox, name)


def test_a_suggested_command_holds_a_name_as_one_word():
    name = "wn1; rm -rf $HOME"
    assert name in shlex.split(load_catalogue().finding("starter-crashed", "", nodes=[name]).commands[0])
