"""A program on a pseudo-terminal, as a person's terminal would run it."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

PATIENCE = 120
PASTE_ON, PASTE_OFF = b"\x1b[?2004h", b"\x1b[?2004l"
UP, DOWN, RIGHT, LEFT, DELETE = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D", "\x1b[3~"
CTRL_A, CTRL_C, CTRL_D, CTRL_Z, BACKSPACE, ENTER = "\x01", "\x03", "\x04", "\x1a", "\x7f", "\r"


def pasted(text):
    return "\x1b[200~" + text.replace("\n", "\r") + "\x1b[201~"


class Terminal:
    def __init__(self, command, stdout=None, **variables):
        self.near, self.far = pty.openpty()
        termios.tcsetwinsize(self.far, (24, 80))
        os.set_blocking(self.near, False)
        self.usual_mode = self.mode()
        self.screen, self.seen = bytearray(), 0

        def attach():
            signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
            kept = os.dup(1)
            os.login_tty(self.far)
            if stdout:
                os.dup2(kept, 1)

        environment = os.environ | {"TERM": "xterm", "LC_ALL": "C"} | variables
        self.process = subprocess.Popen(
            list(map(str, command)), stdout=stdout, env=environment, preexec_fn=attach
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.near)
        os.close(self.far)

    def mode(self):
        return termios.tcgetattr(self.far)

    def exchange(self, keys, is_done):
        """Types the keys, and reads the screen until they are all gone and the condition holds."""
        keys, deadline = memoryview(keys.encode()), time.monotonic() + PATIENCE
        while True:
            assert time.monotonic() < deadline, f"stuck at {self.screen[-300:]}"
            is_over = not keys and is_done()
            readable, writable, _ = select.select(
                [self.near], [self.near] if keys else [], [], 0 if is_over else 0.02
            )
            if readable:
                self.screen += os.read(self.near, 65536)
            elif is_over:
                return
            if writable:
                keys = keys[os.write(self.near, keys[:1024]) :]

    def type(self, keys):
        self.exchange(keys, lambda: True)

    def expect(self, pattern, keys=""):
        """Types the keys, and gives the first match on the screen after the one before."""
        wanted = re.compile(pattern)
        self.exchange(keys, lambda: wanted.search(self.screen, self.seen))
        found = wanted.search(bytes(self.screen), self.seen)
        self.seen = found.end()
        return found

    def finish(self, keys=""):
        self.exchange(keys, lambda: self.process.poll() is not None)
        return self.process.returncode

    def is_restored(self):
        return self.mode() == self.usual_mode and self.screen.rfind(PASTE_OFF) > self.screen.rfind(PASTE_ON)
