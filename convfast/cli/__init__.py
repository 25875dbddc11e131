"""The `convfast` command. Image libraries are imported when a file needs them, so that it starts quickly."""

from __future__ import annotations

import gc
import os
import sys
import warnings
from collections.abc import Sequence

from convfast.cli.arguments import make_parser
from convfast.cli.messages import MISTAKES, describe, tell


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0, 1 if anything failed, or 130 after Ctrl-C; bad usage exits with 2."""
    if argv is None:  # the process is ours: spare the collector, at exit too, from walking all that was imported
        gc.freeze()
    options = make_parser().parse_args(argv)
    warnings.filterwarnings("ignore", module=r"PIL\.")  # about large images and flawed metadata, which we handle
    try:
        status = options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("interrupted")
        return 130
    except BrokenPipeError:  # as under `| head`; without this, Python would complain when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except ModuleNotFoundError as error:
        extra = "demo" if (error.name or "").startswith("skimage") else "image"
        tell(f"{error.name} is not installed. For the `{extra}` extra, run in a clone: pip install '.[{extra}]'")
        return 1
    except MISTAKES as error:
        tell(describe(error))
        return 1
    return status
