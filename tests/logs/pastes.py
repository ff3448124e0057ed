"""The ways in which people save, quote and paste a log."""

import html
import json
import quopri
import re
import textwrap

STAMP = re.compile(r"(?m)^(\d\d)/(\d\d)/(\d\d) (\d\d:\d\d:\d\d) ")


def each_line(change):
    return lambda text: "".join(change(n, line) + "\n" for n, line in enumerate(text.splitlines(), 1))


def word_wrap(width):
    options = {"break_long_words": False, "break_on_hyphens": False}
    return each_line(lambda _, line: textwrap.fill(line, width, **options))


def cut_at(width, ending=""):
    def cut(_, line):
        return f"{ending}\n".join(line[start : start + width] for start in range(0, len(line), width))

    return each_line(cut)


def e_mail(text):
    quoted = each_line(lambda _, line: f"> {line}")(word_wrap(70)(text))
    return f"Hello all,\n\nOn Tuesday, Mira wrote:\n> Our pool shows this:\n>\n{quoted}\nAny ideas?\nOla\n"


def restamp(template):
    return lambda text: STAMP.sub(template, text)


PASTES = {
    "as it is": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "e-mail": e_mail,
    "e-mail in HTML": lambda text: html.escape(e_mail(text)),
    "reply to a reply": each_line(lambda _, line: f"> > {line}"),
    "quoted-printable": lambda text: quopri.encodestring(text.encode()).decode(),
    "indented": each_line(lambda _, line: f"    {line}"),
    "commented out": each_line(lambda _, line: f"# {line}"),
    "Markdown": lambda text: f"It fails:\n```\n{text}```\nPlease help.\n",
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "wrapped at 40": word_wrap(40),
    "wrapped at 57": word_wrap(57),
    "wrapped at 72": word_wrap(72),
    "cut at 80": cut_at(80),
    "cut at 100 by an editor": cut_at(100, "\\"),
    "grep -H": each_line(lambda _, line: f"/var/log/condor/saved.log:{line}"),
    "grep -n": each_line(lambda number, line: f"{number}:{line}"),
    "grep -Hn": each_line(lambda number, line: f"StarterLog.slot1_1:{number}:{line}"),
    "cat -n": each_line(lambda number, line: f"{number:6}\t{line}"),
    "coloured": lambda text: re.sub("ailed", "\x1b[01;31m\x1b[Kailed\x1b[m\x1b[K", text),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "curly quotes": lambda text: text.replace("'", "\u2019").replace('"', "\u201d"),
    "no stamps": restamp(""),
    "ISO stamps": restamp(r"20\3-\1-\2T\4.120+01:00 "),
    "epoch stamps": restamp("1700000000 "),
    "syslog stamps": restamp(r"Mar  3 \4 wn3 condor_starter[77]: "),
    "odd stamps": restamp(r"<day \2 at \4> "),
    "inside a JSON string": lambda text: json.dumps({"log": text}),
}
