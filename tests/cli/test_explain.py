import json

from tests.harness import run_probe


def test_explain_says_whose_fault_a_symptom_is_and_where_it_arises():
    text = run_probe("explain", "job-user-unusable").stdout
    assert "Usual fault\n  the pool's" in text
    assert "Arises on\n  the worker" in text


def test_a_sites_symptom_keeps_its_side_and_fault(tmp_path):
    config = tmp_path / "probe.toml"
    config.write_text('[[symptom]]\nid = "no-licence"\nside = "access-point"\nfault = "user"\n')
    symptom = json.loads(run_probe("explain", "no-licence", "--config", config, "--format", "json").stdout)
    assert (symptom["side"], symptom["fault"]) == ("access-point", "user")
