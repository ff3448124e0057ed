import json

from probe.cli.main import main
from tests.harness import run_probe
from tests.rules.samples import CATALOGUE


def test_explain_says_whose_fault_a_symptom_is_and_where_it_arises():
    text = run_probe("explain", "job-user-unusable").stdout
    assert "Usual fault\n  the pool's" in text
    assert "Arises on\n  the worker" in text


def test_a_sites_symptom_keeps_its_side_and_fault(tmp_path):
    config = tmp_path / "probe.toml"
    config.write_text('[[symptom]]\nid = "no-licence"\nside = "access-point"\nfault = "user"\n')
    symptom = json.loads(run_probe("explain", "no-licence", "--config", config, "--format", "json").stdout)
    assert (symptom["side"], symptom["fault"]) == ("access-point", "user")


def test_at_80_columns_only_a_command_overflows(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    commands = set()
    assert main(["explain"]) == 0
    for symptom in CATALOGUE:
        commands.update(CATALOGUE.commands(symptom.id))
        assert main(["explain", "-v", symptom.id]) == 0
    printed = capsys.readouterr().out
    assert {line.strip() for line in printed.splitlines() if len(line) > 80} <= commands
    assert set(printed.split()) >= {word for symptom in CATALOGUE for word in symptom.explanation.split()}
