"""Open a page in headless Chromium and ask it what it shows."""

import html
import json
import os
import re
import subprocess

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--allow-file-access-from-files",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
# The report allows no script of its own, so the question is asked from a page that frames it.
FRAME = """<!DOCTYPE html><meta charset="utf-8"><output></output>
<iframe src="report.html" style="width: {width}px; height: 800px; border: 0"></iframe>
<script>
onload = () => {{
  const page = frames[0].document;
  const texts = selector => [...page.querySelectorAll(selector)]
    .filter(element => element.checkVisibility()).map(element => element.innerText.trim());
  document.querySelector("output").textContent = JSON.stringify({question});
}};
</script>"""


def ask(folder, page, question, width=1200):
    """The value of a JavaScript expression, in which `page` and `texts(selector)` are defined."""
    (folder / "report.html").write_text(page, encoding="utf-8")
    frame = folder / "frame.html"
    frame.write_text(FRAME.format(width=width, question=question))
    command = ["chromium", *FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom", frame.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    return json.loads(html.unescape(re.search("<output>(.*?)</output>", shown.stdout, re.S).group(1)))
