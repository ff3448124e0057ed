"""The attributes that explain why a canary is still idle."""

from probe.bindings.records import Daemon


class MatchmakingAd(Daemon):
    """One query returns negotiators, a schedd, its submitters and the accounting groups."""

    last_negotiation_cycle_total_slots0: int = 0
    last_negotiation_cycle_total_slots1: int = 0
    last_negotiation_cycle_matches0: int = 0
    last_negotiation_cycle_matches1: int = 0
    last_negotiation_cycle_duration1: float = 0
    last_negotiation_cycle_submitters_failed1: str = ""
    last_negotiation_cycle_time2: float = 0
    idle_jobs: int = 0
    curb_matchmaking: bool = False
    effective_quota: float = 0
    weighted_resources_used: float = 0
    surplus_policy: str = ""
