"""What stands before a pasted line: quoting, indentation, and the file name or number that grep adds."""

import re

_QUOTING = r"(?:[\s>#|`]|[*+-] |//|</?(?:pre|code|tt|p|br|div) ?/?>){0,200}"
_GREP_PREFIX = (
    r"(?P<origin>[\w./~\\:-]{0,200}?(?:Log|\.log|\.txt|\.out|history)[\w.]{0,40})[:-](?:\d{1,9}[:-])?"
    r"(?! \S|:)"
    r"|\d{1,9}(?:[:-](?!\d\d[:-]\d)|\t)"
)
MARGIN = re.compile(rf"{_QUOTING}(?:(?:{_GREP_PREFIX}){_QUOTING})?")
BARE_MARGIN = re.compile(_QUOTING)
ANY_PREFIX = re.compile(
    rf"{_QUOTING}(?:(?P<origin>\S{{1,200}}?)(?:[:-]\d{{1,9}})?[:-]|\d{{1,9}} )"
    rf"\s{{0,8}}(?=\d{{1,4}}[/-]\d\d[/ -]|\d{{3}} \()"
)
