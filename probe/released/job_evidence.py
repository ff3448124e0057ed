"""Of `probe.job_evidence`."""

import argparse

from probe.cli.pool_options import build_request
from probe.collect.job import gather_job
from probe.config import Config
from probe.model import Evidence, Unread
from probe.rules.idle_job import reason_for


def gather(args: argparse.Namespace, config: Config) -> tuple[list[Evidence], list[Unread]]:
    facts, evidence, unread = gather_job(args.job, build_request(args, config))
    if facts.wait and (reason := reason_for(facts.wait)).symptom:
        evidence.append(reason.evidence(facts.wait.job))
    return [*facts.present, *evidence], unread
