"""The dynamop command at a terminal."""

import shlex

import pexpect

from tests.support.cli import COMMAND


class Session:
    def __init__(self, *arguments, stdin=None):
        """`stdin` is a file to read in the terminal's place."""
        command = shlex.join([*COMMAND, *map(str, arguments)]) + (f" < {stdin}" if stdin else "")
        self.child = pexpect.spawn(
            "sh", ["-c", f"exec {command}"], encoding="utf-8", dimensions=(24, 80), timeout=60
        )

    def sees(self, text):
        """Everything shown up to and including the text."""
        self.child.expect_exact(text)
        return self.child.before + text

    def answers(self, prompt, line):
        shown = self.sees(prompt)
        self.child.sendline(line)
        return shown

    def ends(self, code=0):
        self.child.expect(pexpect.EOF)
        self.child.wait()
        self.child.close()
        assert self.child.exitstatus == code and "Traceback" not in self.child.before, self.child.before
        return self.child.before
