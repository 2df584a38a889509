"""Sums up many sweeps: the confusion matrix, the errors and the time to a verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from .judge import Sweep

TIMED_SERVICE_MS = (60, 100)


def lines(sweeps: Sequence[Sweep]) -> Iterator[str]:
    yield from _matrix(sweeps)
    right = sum(sweep.limit in (sweep.scenario.limit, sweep.scenario.also_right) for sweep in sweeps)
    set_ups = len({sweep.scenario.name for sweep in sweeps})
    yield f"\nright verdicts: {right} of {len(sweeps)} sweeps, over {set_ups} set-ups"
    yield f"harmful advice: {sum(any(sweep.harmful_advice()) for sweep in sweeps)}"
    for figure in ("ceiling", "knee", "collapse"):
        if errors := [error for sweep in sweeps if (error := sweep.error(figure)) is not None]:
            yield f"{figure} error: median {median(errors):.1%}, worst {max(errors):.1%}, in {len(errors)} sweeps"
    least, most = TIMED_SERVICE_MS
    timed = [sweep for sweep in sweeps if least <= (sweep.scenario.service_ms or 0) <= most]
    for with_trials in (False, True):
        if times := [sweep.seconds for sweep in timed if sweep.scenario.has_trials == with_trials]:
            what = f"time to a verdict {'with trials ' if with_trials else ''}at {least}-{most} ms of service"
            yield f"{what}: median {median(times):.0f} s, longest {max(times):.0f} s, in {len(times)} sweeps"


def _matrix(sweeps: Sequence[Sweep]) -> Iterator[str]:
    counts = Counter((sweep.scenario.limit, sweep.limit) for sweep in sweeps)
    limits = sorted({limit for pair in counts for limit in pair})
    yield "truth \\ verdict".ljust(20) + "".join(f"{number:4}" for number in range(1, len(limits) + 1))
    for number, truth in enumerate(limits, 1):
        yield f"{number:2} {truth:17}" + "".join(f"{counts[truth, verdict] or '.':>4}" for verdict in limits)
