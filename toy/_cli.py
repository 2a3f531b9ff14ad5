"""``python -m toy``."""

import argparse
import secrets
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path

from ._compare import LAMS, QUICK, SOLVERS, compare
from ._comparison import FORMATS, PAPER
from ._extras import require
from ._manifest import check_unmodified, record_digests
from ._runs import Lam, Schedule

_NOISE = 0.1
_SWEEP_LAMS = (0.0, 0.2, 0.6, 2.0)
_SWEEP_STARTS = [(x1, -11.5) for x1 in range(-10, 11, 2)]
_SWEEP = Schedule(lr=0.01, steps=3000)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, TextIOWrapper):
        # On Windows a pipe or a file takes the code page, which may lack a folder's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _parser()
    args = parser.parse_args(argv)
    if args.paper and (args.lr is not None or args.steps is not None):
        parser.error("--paper sets --lr and --steps. Give either it or them.")
    if args.sweep and (args.solver or args.noise or "adaptive" in (args.lam or ())):
        parser.error("--sweep is MGDA without noise: give no --solver, --noise or --lam adaptive.")
    try:
        return _run(args)
    except (ValueError, OSError, ImportError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def _run(args: argparse.Namespace) -> int:
    # Found out now, and not after minutes of runs.
    require("matplotlib")
    _check_writable(args.out)
    pictures = ["sweep"] if args.sweep else ["paths", "losses"]
    names = [f"{picture}.{args.format}" for picture in pictures] + ["ends.csv"] * (not args.sweep)
    protected = [] if args.overwrite else names
    check_unmodified(args.out, protected)
    schedule = PAPER if args.paper else _SWEEP if args.sweep else QUICK
    result = compare(
        starts=args.start or (_SWEEP_STARTS if args.sweep else None),
        solvers=args.solver or ("mgda" if args.sweep else SOLVERS),
        lams=args.lam or (_SWEEP_LAMS if args.sweep else LAMS),
        noise=0.0 if args.sweep else _NOISE if args.noise is None else args.noise,
        noisy_mgda=args.noisy_mgda,
        seed=args.seed,
        lr=schedule.lr if args.lr is None else args.lr,
        steps=schedule.steps if args.steps is None else args.steps,
        stop_early=not args.no_early_stop,
        workers=args.workers,
    )
    print(result)
    check_unmodified(args.out, protected)  # A file may have changed during the runs.
    files = [args.out / name for name in names]
    if args.sweep:
        from ._saving import save_figure
        from ._sweep import sweep_figure

        args.out.mkdir(parents=True, exist_ok=True)
        save_figure(sweep_figure(result.trajectories), files[0])
    else:
        result.save(args.out, args.format)
    record_digests(args.out, names)
    print("Wrote", ", ".join(map(str, files)))
    return int(any(trajectory.error for trajectory in result.trajectories))


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    # Not tempfile, which on Windows takes a refusal for a name in use, and tries 2³¹ others.
    probe = nearest / f".probe-{secrets.token_hex(8)}"
    try:
        probe.mkdir()
        probe.rmdir()
    except OSError as error:
        raise ValueError(
            f"Cannot write to {folder}: {error.strerror}. Give another --out."
        ) from None


def _lam(text: str) -> Lam:
    try:
        return "adaptive" if text.lower() == "adaptive" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f'{text!r} is neither a number nor "adaptive"') from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m toy",
        description="Draw how solvers descend CAGrad's two-objective problem, plain and with MSOO.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--solver", nargs="+", action="extend", help=f"default: {' '.join(SOLVERS)}")
    add(
        "--lam",
        nargs="+",
        action="extend",
        type=_lam,
        help='numbers or "adaptive"; 0 is the plain solver (default: 0 0.6)',
    )
    add(
        "--start",
        nargs=2,
        action="append",
        type=float,
        metavar=("X1", "X2"),
        help="may be repeated (default: the paper's -8.5 7.5, -8.5 5 and 9 9)",
    )
    add("--noise", type=float, help=f"deviation of the gradients' noise (default: {_NOISE})")
    add("--noisy-mgda", action="store_true", help="give MGDA the noise too; the paper does not")
    add("--seed", type=int, default=0, help="default: 0")
    add("--lr", type=float, help=f"Adam's rate (default: {QUICK.lr})")
    add("--steps", type=int, help=f"the most that a run takes (default: {QUICK.steps})")
    add("--paper", action="store_true", help=f"the paper's {PAPER.steps} steps at {PAPER.lr}")
    add("--no-early-stop", action="store_true", help="take every step, even after converging")
    add("--sweep", action="store_true", help="draw instead how --lam shrinks the front")
    add("--workers", type=int, help="the most processes to use (default: all cores)")
    add("--out", type=Path, default=Path("out/toy"), metavar="DIR", help="default: out/toy")
    add("--overwrite", action="store_true", help="replace your own or modified files in DIR")
    add("--format", type=str.lower, choices=FORMATS, default="png", help="gif is animated")
    return parser
