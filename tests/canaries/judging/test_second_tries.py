from probe.bindings.records import Slot
from probe.canaries.judging import second_tries
from probe.pool.survey import Machine
from tests.canaries.trials import failed, trial


def retried(first, *others):
    return second_tries.worth_a_retry(first, [first, *others])


def test_only_a_lone_failure_is_retried():
    assert retried(failed("inputs"), trial())
    assert not retried(failed("inputs"), failed())
    assert not retried(failed("inputs"), failed("inputs", "wn2"))


def test_a_failure_that_confirms_a_doubted_one_needs_no_third_try():
    second = second_tries.afresh(trial(outcome="pending", setback="interrupted", doubtful=True))
    assert second_tries.is_repeated(second) and not retried(second, trial())


def test_a_retry_goes_to_the_same_node_and_a_contrast_to_any_other_once():
    first = failed(target="pool")
    machines = [Machine(name, [Slot(machine=name)]) for name in ("wn1", "wn2")]
    assert 'TARGET.Machine == "wn1"' in second_tries.retry_of(first).constraint
    assert 'TARGET.Machine != "wn1"' in second_tries.contrast_to(first, [first], machines).constraint
    assert second_tries.contrast_to(first, [first], machines[:1]) is None
    assert second_tries.contrast_to(first, [first, failed("inputs", target="pool")], machines) is None


def test_a_fresh_try_counts_its_interruptions_and_keeps_only_a_pinned_node():
    pinned, loose = (
        second_tries.afresh(trial(outcome="pending", target=target, setback="interrupted"))
        for target in ("wn1", "pool")
    )
    assert (pinned.state, pinned.interruptions, pinned.result.node, loose.result.node) == (
        "planned",
        1,
        "wn1",
        None,
    )


def test_a_trial_only_moves_forward():
    moving = trial(outcome="pending", started=False)
    for state in ("failing", "started", "queued"):
        moving.advance(state)
    assert (moving.state, moving.started, moving.done) == ("failing", True, False)
    moving.advance("judged")
    assert moving.done


def test_a_doubt_about_a_node_is_settled_on_that_node():
    doubted = trial(outcome="pending", target="pool", setback="interrupted", doubtful=True)
    assert 'TARGET.Machine == "wn1"' in second_tries.afresh(doubted).constraint


def test_a_contrast_is_not_bound_to_the_node_that_was_in_doubt():
    doubted = trial(
        outcome="pending", target="pool", setback="interrupted", doubtful=True, constraint="Cpus > 0"
    )
    again = failed(target="pool", constraint=second_tries.afresh(doubted).constraint)
    contrast = second_tries.contrast_to(again, [again], [Machine("wn2", [Slot(machine="wn2")])])
    assert contrast.constraint == '(Cpus > 0) && (TARGET.Machine != "wn1")'
