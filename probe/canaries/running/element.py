from probe.canaries.running.ce_routing import Routing

__all__ = ["Routing"]
