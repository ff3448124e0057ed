"""Reports to feed the formats and the comparison with."""

from hypothesis import strategies as st

from probe import model
from probe.model import CanaryResult, Coverage, Evidence, Finding, Node, Pool, Report, Schedd, worst_status

CANARIES = ("control", "inputs", "outputs", "stream-output", "proxy")
NEW, OLD = "25.14.1", "23.9.6"
OS = "Debian13"
PROXY = "proxy-delegation-failed"
STARTED = 1_800_000_000.0
HOSTILE = (
    '<script>x()</script> [bold red] a|b \x1b[2J \x9b "q" \\n \x00 \udc80 ]]> &amp; \u202e caf\xe9\nnext'
)


def result(name, node, version=NEW, outcome="passed", *, each="version", **fields):
    target = {"version": f"{version}/{OS}", "node": node, "pool": "pool"}[each]
    usual = {"target": target, "schedd": "ap", "os": OS, "attempts": 1}
    if outcome == "passed":
        usual.update(
            turnaround=4.0, phases={"match": 2.0, "transfer_in": 0.5, "run": 1.0, "transfer_out": 0.5}
        )
    if outcome == "failed":
        usual.update(turnaround=3.0, phases={"match": 2.0}, symptom=PROXY, reason="no proxy arrived")
    return CanaryResult(name=name, node=node, version=version, outcome=outcome, **{**usual, **fields})


def suite(node, version=NEW, *, each="version", schedd="ap", **outcomes):
    """Every canary on one node; they pass unless named."""
    return [
        result(name, node, version, outcomes.get(name, "passed"), each=each, schedd=schedd)
        for name in CANARIES
    ]


def run_of(results, *, idle=(), findings=(), severity="CRITICAL", **fields):
    """A run with these results, a finding for those that failed, and `idle` nodes that took none."""
    failed = [r for r in results if r.outcome == "failed"]
    findings = [*_explain(failed, severity), *findings]
    versions = {**{r.node: r.version for r in results if r.node}, **dict(idle)}
    proved = not results or any(r.outcome == "passed" for r in results)
    schedds = [Schedd(name=name, version=NEW) for name in sorted({r.schedd for r in results})]
    targets = len({r.target for r in results})
    usual = {
        "status": worst_status(findings, proved=proved),
        "summary": findings[0].summary if findings else f"{len(results)} canaries",
        "command": "validate",
        "started": STARTED,
        "duration": 6.5,
        "turnaround": 4.0,
        "pool": Pool(name="cm", nodes=len(versions), slots=len(versions), cores=8, schedds=schedds),
        "coverage": Coverage(each="version", targets=targets, tested=targets),
        "nodes": [Node(name=name, version=version, os=OS) for name, version in versions.items()],
    }
    return Report(canaries=results, findings=findings, **{**usual, **fields})


def _explain(failed, severity):
    for symptom in dict.fromkeys(r.symptom for r in failed):
        hit = [r for r in failed if r.symptom == symptom]
        yield Finding(
            symptom=symptom,
            severity=severity,
            summary=f"{hit[0].name} fails on {hit[0].version} workers",
            nodes=sorted({r.node for r in hit if r.node}),
            canaries=sorted({r.name for r in hit}),
            versions=sorted({r.version for r in hit if r.version}),
            count=len(hit),
            evidence=[Evidence(text="x509_delegation failed", source="StarterLog.slot1", line=42)],
            consequences=[Evidence(text="Connection reset by peer", source="ShadowLog", line=7)],
            proved="the proxy did not arrive",
            likely="OpenSSL refuses the request",
            remedy="Upgrade the worker.",
            commands=["condor_version"],
        )


def healthy():
    return run_of(suite("wn1"))


def mixed():
    return run_of(suite("wn1") + suite("wn2", OLD, proxy="failed"))


def thousand_nodes():
    results = []
    for number in range(1, 1001):
        outcomes = {"proxy": "failed"} if number % 25 == 0 else {}
        version = OLD if outcomes else NEW
        outcomes.update({"inputs": "failed"} if number == 777 else {})
        results += suite(f"wn{number}.example.org", version, each="node", **outcomes)
    return run_of(results, coverage=Coverage(each="node", targets=1000, tested=1000))


def reports(text):
    """A strategy for any report, with every string drawn from `text`."""
    seconds = st.floats(0, 1e7) | st.just(1e-5)
    epoch = st.floats(0, 4e9)
    number = st.integers(0, 10**6)

    def few(items):
        return st.lists(items, max_size=2)

    def build(struct, strings, lists="", **others):
        fields = dict.fromkeys(strings.split(), text) | dict.fromkeys(lists.split(), few(text))
        return st.builds(struct, **fields, **others)

    evidence = few(build(Evidence, "text source", line=st.none() | number))
    unread = few(build(model.Unread, "what reason"))
    changes = few(build(model.Change, "summary canary", "nodes"))
    return build(
        Report,
        "summary check profile warning critical probe_version",
        "notes details",
        command=st.sampled_from(["check", "validate", "diagnose"]) | text,
        started=epoch,
        duration=seconds,
        turnaround=st.none() | seconds,
        verdict_time=st.none() | epoch,
        failing_since=st.none() | epoch,
        pool=build(Pool, "name", nodes=number, schedds=few(build(Schedd, "name version"))),
        coverage=build(Coverage, "each", targets=number, tested=number, deferred=number),
        nodes=few(build(Node, "name version os skipped")),
        settings=st.dictionaries(text, st.dictionaries(text, text, max_size=1), max_size=1),
        unread=unread,
        silences=few(build(model.Silence, "node reason", until=epoch)),
        findings=few(
            build(
                Finding,
                "symptom summary remedy proved likely",
                "nodes canaries jobs versions schedds commands",
                evidence=evidence,
                consequences=evidence,
            )
        ),
        canaries=few(
            build(
                CanaryResult,
                "name schedd target reason",
                node=st.none() | text,
                version=st.none() | text,
                symptom=st.none() | text,
                outcome=st.sampled_from(["passed", "failed", "skipped", "pending"]),
                turnaround=st.none() | seconds,
                phases=st.dictionaries(st.sampled_from(model.PHASES) | text, seconds, max_size=5),
                evidence=evidence,
            )
        ),
        comparison=st.none() | build(model.Comparison, "decision", regressions=changes, fixes=changes),
    )


HOSTILE_REPORTS = reports(st.sampled_from([HOSTILE, "", "plain", "\\", "[/]"]) | st.text(max_size=8))
