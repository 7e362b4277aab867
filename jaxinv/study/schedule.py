"""Playing all the tiles of some jobs, one to a core."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from jaxinv.study.case import Job, workers
from jaxinv.study.piece import Piece, Position, play_piece


def play_all(
    jobs: Sequence[Job], trials: Sequence[int], take: Callable[[int, Position, Piece], None]
) -> None:
    """Play `trials[k]` trials of job k, and call `take(k, start, piece)` with every piece.

    A job's first piece runs alone, because it compiles. The others' first pieces fill the cores.
    """
    ready = deque((k, Position(0)) for k in range(len(jobs)))
    waiting: Iterator[tuple[int, int]] = iter(())
    strides: dict[int, int] = {}
    running: dict[Future[Piece], tuple[int, Position]] = {}

    with ThreadPoolExecutor(workers()) as pool:
        try:
            while True:
                # With a second piece queued for each core, none idles while we take a result.
                while len(running) < 2 * workers():
                    if ready:
                        k, position = ready.popleft()
                    elif (unstarted := next(waiting, None)) is not None:
                        k, position = (
                            unstarted[0],
                            Position(unstarted[1], stride=strides[unstarted[0]]),
                        )
                    else:
                        break
                    running[pool.submit(play_piece, jobs[k], position)] = k, position
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    (k, start), piece = running.pop(future), future.result()
                    if k not in strides:
                        tile = jobs[k].setup.strategy.tile
                        rest = zip(itertools.repeat(k), range(tile, trials[k], tile))
                        waiting = itertools.chain(waiting, rest)
                    strides[k] = piece.position.stride
                    take(k, start, piece)
                    if piece.position.played < jobs[k].match.spec.rounds:
                        ready.append((k, piece.position))
        finally:
            pool.shutdown(cancel_futures=True)
