"""Hand-built trials, for decisions that need no pool."""

from probe.catalogue import load_catalogue
from probe.config.canary import built_in_canaries
from probe.model import CanaryResult
from probe.state.batch import Trial

CATALOGUE = load_catalogue()
CANARIES = {canary.name: canary for canary in built_in_canaries()}


def trial(
    name="control",
    node="wn1",
    outcome="passed",
    cause=None,
    *,
    target=None,
    version="25.0.1",
    schedd="ap",
    **fields,
):
    if isinstance(cause, str):
        cause = CATALOGUE.finding(cause, f"{cause} was seen")
    result = CanaryResult(
        name=name,
        node=node,
        version=version,
        outcome=outcome,
        schedd=schedd,
        target=target or node,
        job="1.0",
    )
    result.symptom = cause.symptom if cause and outcome == "failed" else None
    fields = {
        "started": True,
        "done": outcome != "pending",
        "cluster": 1,
        "canary": CANARIES.get(name),
        **fields,
    }
    return Trial(result=result, cause=cause, **fields)


def failed(name="control", node="wn1", cause="starter-crashed", **fields):
    return trial(name, node, "failed", cause, **fields)
