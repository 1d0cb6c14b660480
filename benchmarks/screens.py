"""Times the screens as a user meets them: the real command in a pseudo-terminal, from key to text.

    python -m benchmarks.screens

It needs no data, and runs on Linux and macOS.
"""

import fcntl
import os
import pty
import random
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.report import print_table

STARTS = 9
RULES = 10_000
KEYS = 25
PATIENCE = 120
ESCAPES = re.compile(rb"\x1b\[[0-9;?<>$]*[A-Za-z]")
BACK, RESULT = "\x1a", "\x1b[15~"
EMPTY_APP = """
import {imports}
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Question 1")
Empty().run()
"""


class Terminal:
    def __init__(self, master):
        self.master = master

    def wait_for(self, text):
        seen = b""
        while text.encode() not in ESCAPES.sub(b"", seen):
            if not select.select([self.master], [], [], PATIENCE)[0]:
                raise TimeoutError(f"'{text}' never showed")
            seen += os.read(self.master, 2**16)

    def rest(self, seconds):
        """Reads on until nothing has been drawn for a while."""
        while select.select([self.master], [], [], seconds)[0]:
            os.read(self.master, 2**16)

    def press(self, keys, shows, pause=0.25):
        """Milliseconds until the text shows. A quick user's pause follows."""
        start = time.perf_counter()
        os.write(self.master, keys.encode())
        self.wait_for(shows)
        elapsed = time.perf_counter() - start
        self.rest(pause)
        return 1000 * elapsed


@contextmanager
def running(arguments, folder, size=(80, 24)):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
    environment = os.environ | {"TERM": "xterm-256color", "XDG_STATE_HOME": str(folder)}
    environment |= {"COLUMNS": str(size[0]), "LINES": str(size[1])}
    # Compiled modules are kept, as in any installed copy.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode"))}
    process = subprocess.Popen(
        [sys.executable, *arguments], stdin=slave, stdout=slave, stderr=slave, cwd=folder, env=environment
    )
    try:
        yield Terminal(master)
    finally:
        process.kill()
        process.wait()
        os.close(master)
        os.close(slave)


def start_up(folder):
    commands = {
        "An empty Textual app": ["-c", EMPTY_APP.format(imports="sys")],
        "The same, importing numpy, lark and networkx": [
            "-c",
            EMPTY_APP.format(imports="numpy, lark, networkx"),
        ],
        "`neurules consult lenses`": ["-m", "neurules", "consult", "lenses"],
        "The same with an option, `--no-save`": ["-m", "neurules", "consult", "lenses", "--no-save"],
    }
    times = {name: [] for name in commands}
    for _ in range(1 + STARTS):
        for name, arguments in commands.items():
            start = time.perf_counter()
            with running(arguments, folder) as terminal:
                terminal.wait_for("Question 1")
                times[name].append(1000 * (time.perf_counter() - start))
    medians = {name: statistics.median(values[1:]) for name, values in times.items()}
    floor = list(medians.values())[1]
    rows = ((name, f"{median:.0f}", f"{median / floor:.2f}") for name, median in medians.items())
    print_table("Start-up", ["Start to first text", "Median ms", "Ratio"], rows)


def layered_base(neurules):
    """300 inputs, 100 findings of 90 rules each, and 1,000 rules from the findings to 20 diagnoses."""
    chance, values = random.Random(0), ("low", "middle", "high")
    lines = [f"input x{n}: one of {', '.join(values)}" for n in range(300)]
    lines += [f"derived f{n}: one of {', '.join(values)} default low" for n in range(100)]
    lines.append(f"output diagnosis: one of {', '.join(f'd{n}' for n in range(20))}")
    for number in range(RULES):
        final = number >= 0.9 * RULES
        prefix, count = ("f", 100) if final else ("x", 300)
        tests = [f"{prefix}{n} is {chance.choice(values)}" for n in chance.sample(range(count), 5)]
        then = (
            f"diagnosis is d{chance.randrange(20)}"
            if final
            else f"f{number % 100} is {chance.choice(values)}"
        )
        if neurules:
            terms = ", ".join(f"{test} ({chance.randint(10, 30) / 10})" for test in tests)
            lines.append(f"N{number}: (-7.5) if {terms} then {then}")
        else:
            lines.append(f"R{number}: if {' and '.join(tests)} then {then}")
    return "\n".join(lines) + "\n"


def answering(folder, name, size):
    with running(["-m", "neurules", "consult", name], folder, size) as terminal:
        terminal.wait_for("Question 1")
        terminal.rest(1)
        answers = [terminal.press("123"[n % 3], f"Question {n + 2}") for n in range(KEYS)]
        backs = [terminal.press(BACK, f"Question {KEYS - n}") for n in range(KEYS // 2)]
    return answers + backs


def peeking(folder):
    with running(["-m", "neurules", "consult", "rules.rules"], folder) as terminal:
        terminal.wait_for("Question 1")
        terminal.rest(1)
        return [terminal.press(RESULT, shows, 1) for shows in ["Result so far", "Question 1"] * 4]


def typing(terminal, pause):
    word = "zqjvkw" * 3
    return [terminal.press(letter, word[: place + 1], pause) for place, letter in enumerate(word)]


def searching(folder):
    towns = [f"{'zqjvkw' * 4}-{n}" for n in range(500)]
    Path(folder, "towns.rules").write_text(
        f"input town: one of {', '.join(towns)}\noutput far: yes/no\nif town is {towns[7]} then far is yes"
    )
    with running(["-m", "neurules", "consult", "towns.rules"], folder) as terminal:
        terminal.wait_for("Question 1")
        terminal.rest(1)
        return typing(terminal, 0.25)


def editing(folder):
    """With pauses long enough that a check is running at most keys."""
    with running(["-m", "neurules", "edit", "rules.rules"], folder) as terminal:
        terminal.wait_for("x1:")
        terminal.press("\r\x1b[A# ", "#", 0.5)
        return typing(terminal, 0.5)


def keys(folder):
    Path(folder, "rules.rules").write_text(layered_base(neurules=False))
    Path(folder, "neurules.rules").write_text(layered_base(neurules=True))
    rows = {
        "Answer or Back, 10,000 rules, 80x24": lambda: answering(folder, "rules.rules", (80, 24)),
        "The same at 200x60, with Why open": lambda: answering(folder, "rules.rules", (200, 60)),
        "Answer or Back, 10,000 neurules, 80x24": lambda: answering(folder, "neurules.rules", (80, 24)),
        "To the result and back, 10,000 rules": lambda: peeking(folder),
        "A letter in a search of 500 choices": lambda: searching(folder),
        "A letter in the workbench, 10,000 rules": lambda: editing(folder),
    }
    measured = ((name, measure()) for name, measure in rows.items())
    figures = ((name, f"{statistics.median(times):.0f}", f"{max(times):.0f}") for name, times in measured)
    print_table("Keys", ["Key to text on the screen", "Median ms", "Slowest ms"], figures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        start_up(scratch)
        keys(scratch)
