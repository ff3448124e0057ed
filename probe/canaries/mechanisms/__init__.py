"""The ways in which a canary can differ from a plain job."""

from probe.canaries.mechanisms.append import Append
from probe.canaries.mechanisms.base import Mechanism
from probe.canaries.mechanisms.checkpoint import Checkpoint
from probe.canaries.mechanisms.container import Container
from probe.canaries.mechanisms.credential import Credential
from probe.canaries.mechanisms.dag import Dag
from probe.canaries.mechanisms.gpu import Gpu
from probe.canaries.mechanisms.live_stream import LiveStream
from probe.canaries.mechanisms.proxy import Proxy
from probe.canaries.mechanisms.shared_fs import SharedFileSystem
from probe.canaries.mechanisms.spool import Spool
from probe.canaries.mechanisms.stream_input import StreamInput
from probe.canaries.mechanisms.url import Url
from probe.config.canary import Canary
from probe.errors import ProbeError
from probe.system.tomlfile import nearest

MECHANISMS: dict[str, Mechanism] = {
    "shared-fs": SharedFileSystem(),
    "live-stream": LiveStream(),
    "stream-input": StreamInput(),
    "append": Append(),
    "spool": Spool(),
    "proxy": Proxy(),
    "url": Url(),
    "container": Container(),
    "gpu": Gpu(),
    "checkpoint": Checkpoint(),
    "dag": Dag(),
    "credential": Credential(),
}
_PLAIN = Mechanism()


def mechanism_of(canary: Canary) -> Mechanism:
    """An unknown one is an error, since running it as a plain job would pass."""
    if canary.mechanism is None:
        return _PLAIN
    if canary.mechanism not in MECHANISMS:
        hint = nearest(canary.mechanism, list(MECHANISMS))
        raise ProbeError(f"canary {canary.name}: there is no mechanism {canary.mechanism!r}; {hint}")
    return MECHANISMS[canary.mechanism]
