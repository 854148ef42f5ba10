"""Setting up a study's or a student's process. This file imports little, so that it runs early."""

import os
import signal
import threading
import time

ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
"""Environment variables that keep a child's numerical libraries on one thread."""


def end_with(parent: int) -> None:
    """End this process with its parent, even if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # elsewhere a process's parent never changes
        threading.Thread(target=watch, daemon=True).start()


def follow(parent: int) -> None:
    """Ignore Ctrl-C, which the parent handles, and end this process when the parent ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(parent)
