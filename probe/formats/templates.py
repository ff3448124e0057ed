"""Fill in the packaged HTML templates, escaping every value."""

from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from probe.formats import wording
from probe.wording import count, some, span


def _visible(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(wording.printable_lines(value))
    return value


_ENVIRONMENT = Environment(
    loader=PackageLoader("probe.formats", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=_visible,
)


def fill(template: str, **values: object) -> str:
    style = Markup(resources.files("probe.formats").joinpath("report.css").read_text(encoding="utf-8"))
    page = _ENVIRONMENT.get_template(template)
    return page.render(values, style=style, wording=wording, count=count, some=some, span=span) + "\n"
