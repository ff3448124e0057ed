"""The pool's other access points. Each gets a control canary, if the probe has a token for it."""

from collections.abc import Sequence

from msgspec import structs

from probe.audit.queues import foreign_schedds
from probe.bindings.daemons import Queue
from probe.canaries.planning.coverage import covers_the_pool
from probe.model import CanaryResult
from probe.pool.session import Session
from probe.system.tokens import find_idtokens
from probe.wording import some

MAX_TRIED = 4


def _others(session: Session) -> list[Queue]:
    left_out = {queue.name for queue in session.queues if not queue.optional} | foreign_schedds(session)
    ads = sorted(session.survey.of_type("Scheduler"), key=lambda ad: ad.name)
    return [
        Queue(session.collector, structs.replace(ad), optional=True) for ad in ads if ad.name not in left_out
    ]


def to_try(session: Session) -> list[Queue]:
    request = session.request
    wanted = (
        covers_the_pool(request) and session.queues and not request.schedds and not session.behind_element
    )
    others = _others(session)[:MAX_TRIED] if wanted else []
    return others if others and find_idtokens(request.account, session.local) else []


def note_on_untried(session: Session, results: Sequence[CanaryResult]) -> list[str]:
    tried = {result.schedd for result in results if result.job or result.outcome == "failed"}
    down = {name for outage in session.outages.values() for name in outage.schedds}
    untried = some([queue.name for queue in _others(session) if queue.name not in tried | down])
    advice = "give the probe a token that may submit there, or run a check there too"
    return [f"no canary was sent through {untried}: {advice}"] if untried else []
