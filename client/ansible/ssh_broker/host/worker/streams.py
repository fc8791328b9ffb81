"""What joins a task to the worker, in place of sshd: pipes or a terminal, and a line that says if the worker dies."""
import fcntl
import os
import signal
import termios


class Streams:
    """Made before the fork. Each side then takes its own ends."""

    def __init__(self, is_terminal: bool, under_sudo: bool) -> None:
        self.is_terminal = is_terminal
        # sudo gives a command a terminal of its own making, whose end the command's background jobs outlive.
        self.hangs_up = is_terminal and not under_sudo
        self.output, self.tasks_output = os.openpty() if is_terminal else os.pipe()
        self.errors, self.tasks_errors = os.pipe()
        self.tasks_lifeline, self.lifeline = os.pipe()

    def keep_in_worker(self) -> None:
        for end in self.tasks_output, self.tasks_errors, self.tasks_lifeline:
            os.close(end)
        for end in self.output, self.errors:
            os.set_blocking(end, False)

    def close_workers_ends(self) -> None:
        for end in self.output, self.errors, self.lifeline:
            os.close(end)

    def take_in_task(self) -> None:
        """The task must lead a new session."""
        if self.hangs_up:
            os.close(self.tasks_lifeline)
        else:
            signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGHUP))
            fcntl.fcntl(self.tasks_lifeline, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(self.tasks_lifeline, fcntl.F_SETFL, os.O_ASYNC)
        self.close_workers_ends()
        os.dup2(self.tasks_output, 1)
        os.dup2(self.tasks_output if self.is_terminal else self.tasks_errors, 2)
        if self.is_terminal:
            os.dup2(self.tasks_output, 0)
        if self.hangs_up:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            os.environ["SSH_TTY"] = os.ttyname(0)
        for end in self.tasks_output, self.tasks_errors:
            os.close(end)
