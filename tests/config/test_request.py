from probe.config import Config
from probe.config.request import Request

CONFIG = Config(
    pool="cm.example.org", schedds=["ap"], profile="quick", timeout=20, warning=60.0, carry_over=9
)


def test_a_request_takes_what_it_is_not_given_from_its_config():
    request = Request(config=CONFIG)
    assert (request.pool, request.schedds, request.profile) == ("cm.example.org", ["ap"], "quick")
    assert (request.timeout, request.warning, request.carry_over, request.each) == (20, "60", 9, "pool")


def test_an_argument_wins_even_when_it_is_the_default():
    request = Request(config=CONFIG, pool=None, profile="standard", timeout=180.0)
    assert (request.pool, request.profile, request.timeout) == (None, "standard", Request.timeout)


def test_requests_share_no_list():
    Request().schedds.append("ap")
    assert Request().schedds == []
