"""The real program in a pseudo-terminal, with pyte as the terminal."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte

LTUI = str(Path(sys.executable).with_name("ltui"))
KEYS = {
    "left": "\x1b[D",
    "right": "\x1b[C",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "enter": "\r",
    "escape": "\x1b",
    "ctrl+c": "\x03",
    "tab": "\t",
}


def _log_in():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # Under nohup, the program would inherit its deafness to a dropped connection.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


class Terminal:
    def __init__(self, *arguments, size=(120, 40), env=None, program=LTUI):
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self.master, slave = os.openpty()
        self.resize(*size)
        self.output = b""
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            [program, *map(str, arguments)],
            stdin=slave, stdout=slave, stderr=slave, start_new_session=True,
            env={**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor", **(env or {})},
            preexec_fn=_log_in,
        )  # fmt: skip
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    @property
    def text(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return "\n".join("".join(row[x].data for x in range(self.screen.columns)) for row in rows)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def press(self, *keys):
        os.write(self.master, "".join(KEYS.get(key, key) for key in keys).encode())

    def receive(self, timeout):
        """(time, bytes) of what arrives next, not yet shown; None if nothing does."""
        if not select.select([self.master], [], [], timeout)[0]:
            return None
        try:
            data = os.read(self.master, 1 << 16)
        except OSError:
            time.sleep(min(timeout, 0.01))
            return None
        return time.perf_counter(), data

    def show(self, data):
        self.output += data
        self._stream.feed(data)

    def collect(self, quiet):
        """Every piece until the program has been silent for `quiet` seconds, not yet shown."""
        return list(iter(lambda: self.receive(quiet), None))

    def settle(self, quiet=0.3):
        for _, data in self.collect(quiet):
            self.show(data)

    def wait_for(self, text, timeout=60):
        """The time at which the screen came to hold `text`."""
        deadline = time.perf_counter() + timeout
        arrived = time.perf_counter()
        while not (text(self.text) if callable(text) else text in self.text):
            if time.perf_counter() > deadline:
                raise TimeoutError(f"no {text!r} on:\n{self.text}")
            if piece := self.receive(0.1):
                arrived = piece[0]
                self.show(piece[1])
        return arrived

    def hang_up(self):
        """As when an SSH connection drops."""
        if self.master is not None:
            os.close(self.master)
            self.master = None
