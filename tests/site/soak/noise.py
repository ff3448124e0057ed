"""Someone who keeps doing things at random, in a thread."""

import random
import subprocess
import threading
import time
from collections import Counter


class Noise:
    """Subclasses list their methods, with weights, in `ACTIONS`. One seed gives one order of actions."""

    ACTIONS = ()

    def __init__(self, site, seed, interval):
        self.site = site
        self.random = random.Random(f"{type(self).__name__} {seed}")
        self.diary = []
        self.counts = Counter()
        self.turn = threading.Lock()  # hold it to keep this one idle
        self.pace = 1 if site.timers == "default" else 0.1
        self._interval = interval * self.pace
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._act, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.dismiss()  # an action under way may wait for minutes, and ends with the site

    def dismiss(self):
        self._stop.set()

    def note(self, text):
        self.diary.append((time.time(), text))

    def since(self, moment):
        return [
            f"{time.strftime('%X', time.localtime(at))} {text}" for at, text in self.diary if at >= moment
        ]

    def linger(self, shortest, longest):
        self._stop.wait(self.random.uniform(shortest, longest) * self.pace)

    def _act(self):
        names, weights = zip(*self.ACTIONS)
        while not self._stop.wait(self.random.uniform(0, 2 * self._interval)):
            [name] = self.random.choices(names, weights)
            with self.turn:
                if self._stop.is_set():
                    return
                try:
                    getattr(self, name)()
                    self.counts[name] += 1
                except (RuntimeError, OSError, subprocess.SubprocessError) as error:
                    # A daemon that someone else has just restarted refuses people too.
                    self.note(f"{name} did not work: {str(error).strip()[-200:]}")
                    self.counts["did not work"] += 1
