"""An X.509 proxy that is delegated to the job."""

from pathlib import Path

from probe.canaries.mechanisms.base import Check, Mechanism
from probe.canaries.mechanisms.sandbox import Sandbox, Unprepared
from probe.state.batch import Batch

_FAILED = "proxy-delegation-failed"


class Proxy(Mechanism):
    feature = "proxy"
    setting = "proxy"
    in_queue = "x509userproxy isnt undefined"
    symptom = _FAILED
    checks = {"proxy": Check(_FAILED, _FAILED, "the job's proxy does not descend from the one that was sent")}
    _throwaway = ("", b"")  # with the batch that it was made for

    def warm_up(self, batch: Batch) -> None:
        from probe.system import x509  # slow

        if self._throwaway[0] != batch.id:
            self._throwaway = batch.id, x509.throwaway_proxy(batch.expires - batch.created)
            x509.signature_line(self._throwaway[1])  # loads the rest of what `prepare` needs

    def prepare(self, sandbox: Sandbox) -> None:
        from probe.system import x509

        own = sandbox.settings.proxy
        path = Path(own).absolute() if own else sandbox.folder / "canary.proxy"
        if not own:
            path.touch(mode=0o600)
            path.write_bytes(self._throwaway[1])
        try:
            line = x509.signature_line(path.read_bytes())
        except (OSError, ValueError) as error:
            raise Unprepared(f"the proxy {path} cannot be used: {error}") from None
        sandbox.commands["x509userproxy"] = str(path)
        sandbox.step("check_proxy", line)
        sandbox.expect("proxy", "the proxy", "same")
