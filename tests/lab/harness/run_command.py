"""Runs scenarios and stories, each in a fresh guest, and judges them.

examples:
  tests/lab/run --quick
  tests/lab/run --kernel 6.1 'v3-slots-*'
  tests/lab/run --all --resume --for 120    one slice of everything; repeat until none is left
  tests/lab/run --scenarios --again         judge the kept runs with today's analysis, without a guest
"""

import argparse
import math
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from . import DEBUG_BINARY, TARGET, LabError, accuracy, kernel, machine, scenario, story
from .case import Case


def main() -> int:
    arguments = _parse()
    cases = list(_chosen(arguments))
    if arguments.list:
        print(*(f"{case.kernel:5} {case.test.name}" for case in cases), sep="\n")
        return 0
    if not arguments.binary.exists():
        raise LabError(f"{arguments.binary} does not exist; run cargo build")

    deadline = time.monotonic() + arguments.seconds
    judged, failed = [], 0
    for case in cases:
        if arguments.again or (arguments.resume and case.is_kept):
            if not case.is_kept:
                continue
            case.analyse_again(arguments.binary)
        elif time.monotonic() < deadline:
            machine.saved(case.kernel)
            _run(case, arguments.binary, arguments.retries)
        else:
            continue
        judged.append(case)
        failed += not _report(case)

    if arguments.accuracy:
        print("", *accuracy.lines([sweep for case in judged if (sweep := case.sweep())]), "", sep="\n")
    left = len(cases) - len(judged)
    print(f"{len(judged) - failed} passed, {failed} failed" + (f", {left} not run" if left else ""))
    return 1 if failed or not judged else 0


def _run(case: Case, binary: Path, retries: int) -> None:
    case.run(binary)
    for _ in range(retries):
        if not case.was_disturbed():
            return
        print(f"     {case.kernel:4} {case.test.name}: the guest was held up, and the sweep said so; again", flush=True)
        case.run(binary)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("names", nargs="*", default=[], metavar="NAME", help="names, or patterns with *")
    which.add_argument("--quick", action="store_true", help="those marked quick, each on the last of its kernels")
    which.add_argument("--scenarios", action="store_true", help="every scenario, and no story")
    which.add_argument("--all", action="store_true")
    parser.add_argument("--kernel", choices=kernel.VERSIONS, help="only this one")
    parser.add_argument("--binary", type=Path, default=DEBUG_BINARY)
    parser.add_argument("--keep", type=Path, default=TARGET / "lab", metavar="DIR", help="where runs and logs are kept")
    parser.add_argument("--resume", action="store_true", help="judge what is kept, and run only the rest")
    parser.add_argument("--again", action="store_true", help="judge what is kept, and run nothing")
    parser.add_argument("--for", dest="seconds", type=float, default=math.inf, help="start no guest after this long")
    parser.add_argument("--retries", type=int, default=0, metavar="N", help="for a sweep that a busy host disturbed")
    parser.add_argument("--accuracy", action="store_true", help="end with the confusion matrix, errors and times")
    parser.add_argument("--list", action="store_true", help="only list what would run")
    return parser.parse_args()


def _chosen(arguments: argparse.Namespace) -> Iterator[Case]:
    tests: list[scenario.Scenario | story.Story] = [*scenario.load_all()]
    if not arguments.scenarios:
        tests += story.load_all()
    for pattern in arguments.names:
        if not any(fnmatch(test.name, pattern) for test in tests):
            raise LabError(f"nothing is named {pattern}; see --all --list")
    for test in tests:
        if arguments.quick and not test.quick:
            continue
        if any(fnmatch(test.name, pattern) for pattern in arguments.names or ["*"]):
            versions = [version for version in test.kernels if arguments.kernel in (None, version)]
            yield from (Case(test, version, arguments.keep) for version in versions[-1 if arguments.quick else 0 :])


def _report(case: Case) -> bool:
    faults = case.faults()
    line = f"{'FAIL' if faults else 'ok':4} {case.kernel:4} {case.test.name:34}"
    if sweep := case.sweep():
        ceiling, knee = (f"{value:.4g}" if (value := sweep.figure(name)) else "-" for name in ("ceiling", "knee"))
        line += f" {sweep.limit:15} ceiling {ceiling:>4}  knee {knee:>5} {sweep.seconds:4.0f} s"
    print(line.rstrip(), *faults, sep="\n          ", flush=True)
    return not faults
