import argparse
import os
import time
from pathlib import Path

lazy from tqdm import tqdm

from groundstation.cli import between
from onboard.errors import CoveyError
lazy from onboard import arrays
lazy from onboard.safety import learned
lazy from sim.adversarial import keeping, opponents, training

ROUNDS, UPDATES = 30, 300


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("barrier.npz"), metavar="FILE", help="the weights; curves go beside them"
    )
    parser.add_argument("--rounds", type=between(1, 1000), default=ROUNDS, help="default: %(default)s")
    parser.add_argument("--updates", type=between(1, 100_000), default=UPDATES, help="in a round; default: %(default)s")
    parser.add_argument("--resume", action="store_true", help="continue an interrupted run of the same command")
    side = parser.add_mutually_exclusive_group()
    side.add_argument("--cooperative", action="store_true", help="train without bad actors, for comparison")
    side.add_argument(
        "--against", type=Path, nargs="+", default=[], metavar="FILE", help="train only bad actors, against these"
    )


def run(args: argparse.Namespace) -> dict[str, object]:
    os.environ.setdefault("PJRT_NPROC", "1")  # XLA's threads cost more than they gain on arrays this small
    out, began = args.out, time.process_time()
    if out.suffix != ".npz" or not out.parent.is_dir():
        raise CoveyError(f"--out: {out} must end in .npz, and be in a folder that exists")
    checkpoint, picture = out.with_suffix(".resume.npz"), out.with_suffix(".png")
    for taken in filter(Path.exists, [out] if args.resume else [out, checkpoint, picture]):
        raise CoveyError(f"{taken} exists; choose another --out" + ", or add --resume" * (taken == checkpoint))
    against = [learned.unpacked(learned.read(path)) for path in args.against]
    course = training.Course(args.seed, args.rounds, args.updates, args.cooperative, against)
    words = ["covey train barrier", f"--seed {args.seed} --rounds {args.rounds} --updates {args.updates}"]
    words += ["--cooperative"] * args.cooperative + ["--against"] * bool(against) + [path.name for path in args.against]
    command, progress = " ".join(words), training.begin(course)
    if args.resume:
        progress = keeping.restore(checkpoint, command, progress)
    with tqdm(total=args.rounds * args.updates, initial=progress.done * args.updates, unit="update") as bar:
        while progress.done < args.rounds:
            progress = training.next_round(course, progress, bar.update)
            keeping.store(checkpoint, command, progress)
            keeping.draw(picture, progress.curves)
            bar.set_postfix(keeping.latest(progress))
    side, learner = (opponents, progress.bad) if against else (learned, progress.good)
    arrays.save(out, side.KIND, side.FORMAT, {**learner.weights, "command": command, "curves": progress.curves})
    checkpoint.unlink()
    spent = round(time.process_time() - began, 1)
    return {"weights": str(out), "curves": str(picture), "command": command, "cpu_s": spent, **keeping.latest(progress)}
