"""How investigated trials become findings."""

from probe.canaries.judging.attribution import attribute
from probe.canaries.judging.cases import failing_alike
from probe.catalogue import load_catalogue
from probe.config.canary import Canary
from probe.investigation.cause import Cause, restated, with_errno_explained
from probe.model import CanaryResult
from probe.state.batch import Trial

CATALOGUE = load_catalogue().at(pool="cm.example.org")
SYMPTOM = "execute-dir-unusable"


def trial(node, kind="", name="control", outcome="failed", symptom=SYMPTOM, started=True):
    finding = CATALOGUE.finding(symptom, "at first sight", nodes=[node])
    if kind:
        finding = restated(finding, Cause(kind, symptom, kind), CATALOGUE)
    result = CanaryResult(name=name, node=node, target=node, schedd="ap", job="7.0", outcome=outcome)
    cause = finding if outcome == "failed" else None
    return Trial(canary=Canary(name=name), result=result, cause=cause, cluster=7, started=started, done=True)


def test_each_cause_of_one_symptom_is_a_finding_with_its_own_nodes():
    trials = [trial("wn1"), trial("wn1", "full", "inputs"), trial("wn2", "noexec"), trial("wn3", "full")]
    found = {each.summary.rpartition(": ")[2]: each.nodes for each in attribute(trials, CATALOGUE)}
    assert found == {"full": ["wn1", "wn3"], "noexec": ["wn2"]}


def test_commands_about_a_canary_that_never_started_do_not_ask_the_queue():
    (finding,) = attribute([trial("wn1", symptom="no-match", started=False)], CATALOGUE)
    about_it = [command for command in finding.commands if "7.0" in command]
    assert about_it and all(c.startswith("condor_history -pool cm.example.org -name ap") for c in about_it)


def test_nodes_do_not_all_fail_alike_once_a_canary_passes():
    trials = [trial("wn1"), trial("wn2")]
    assert failing_alike(trials) == {("ap", SYMPTOM): {"wn1", "wn2"}}
    assert failing_alike([*trials, trial("wn3", outcome="passed")]) == {}


def test_an_error_number_is_explained_once():
    assert with_errno_explained("write failed, errno = 28").endswith(
        '(errno 28 is "No space left on device")'
    )
    assert with_errno_explained("(errno 13) Permission denied") == "(errno 13) Permission denied"
