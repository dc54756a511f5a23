"""The child's side of a `ModelProcess`: it loads the model, and answers requests on threads."""

import logging
import os
import pickle
import pkgutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from tracejudge.judges.protocol import JudgeError, Refused, Unavailable
from tracejudge.monitoring import logs

COMMAND = (sys.executable, "-P", "-c", f"import {__name__} as child; child.serve()")
TOO_DEEP = "The state is nested too deeply."

_NICENESS = 10

logger = logging.getLogger(__name__)


def send(pipe: IO[bytes], message: bytes) -> None:
    with suppress(OSError):  # the other side has died, which the reading side deals with
        pipe.write(message)
        pipe.flush()


def serve() -> None:
    """The child's main function."""
    if sys.platform != "win32":
        os.nice(_NICENESS)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # when sent to the whole group, they are the parent's
    logs.install()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not land among the replies
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()

    loader, arguments, concurrency = inbox.get()
    try:
        model = pkgutil.resolve_name(loader)(*arguments)
    except Exception as error:
        send(replies, pickle.dumps(str(error) or type(error).__name__))
        os._exit(1)
    send(replies, pickle.dumps(None))

    sending = threading.Lock()

    def answer(ticket: int, request: object) -> None:
        try:
            reply = model(request)
        except JudgeError as error:
            reply = error
        except RecursionError:
            reply = Refused(TOO_DEEP)
        except Exception as error:
            logger.exception("The model failed on a request")
            reply = Unavailable(f"The model failed: {type(error).__name__}: {error}")
        with sending:
            send(replies, pickle.dumps((ticket, reply)))

    threads = ThreadPoolExecutor(concurrency)
    while True:
        threads.submit(answer, *inbox.get())


def _listen(inbox: SimpleQueue[Any]) -> None:
    """Pass on requests until the parent is gone, then exit, even in the middle of a load."""
    try:
        while True:
            inbox.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)
