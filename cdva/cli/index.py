"""cdva-index"""

import json
from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from cdva.cli import common
from cdva.cli.output import clock
from cdva.settings import DEFAULT_RATE, make_settings

FAULTS_FOUND = 1

app = common.make_app("Keep an archive of videos that cdva-retrieve can search.")


@app.command()
def add(
    folder: common.IndexFolder,
    inputs: common.Inputs,
    as_json: common.Json = False,
    rate: common.Rate = DEFAULT_RATE,
    keyframes: common.Keyframes = None,
    model: common.ModelFile = None,
    config: common.ConfigFile = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
) -> None:
    """Add what is new or changed, making the index if need be. A file is printed once it is safe on the disk."""
    from cdva.archive.index import Index
    from cdva.jobs.extraction import Describe
    from cdva.jobs.runner import make_runner

    settings, paths = (
        make_settings(rate, config, sampler=keyframes),
        [found.path for found in common.found_inputs(inputs)],
    )
    counts = Counter(dict.fromkeys(("added", "known", "unchanged", "failed"), 0))
    with (
        make_runner(jobs, scheduler) as runner,
        Index(folder, model) as index,
        common.progress("Adding", len(paths)) as advance,
    ):
        describe = Describe(settings, index.model, common.decoder_threads(len(paths), jobs, scheduler))
        for added in index.add_files(paths, describe, runner):
            counts[added.status] += 1
            if added.error:
                common.complain(added.error)
            common.warn_about(added.path, added.partial, added.blank)
            if as_json:
                print(json.dumps({"path": added.path, "status": added.status, "id": added.id or None}), flush=True)
            elif added.status in ("added", "known"):
                print(f"{added.status}  {added.id}  {common.printable(added.path)}", flush=True)
            advance()
    common.say(", ".join(f"{count} {status}" for status, count in counts.items()))
    raise typer.Exit(common.FAILURE if counts["failed"] else 0)


@app.command()
def remove(
    folder: common.IndexFolder,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Ids, paths, or folders above the paths.")],
) -> None:
    """Remove videos. By path, a video stays for as long as it has another. The media are not touched."""
    from cdva.archive.index import Index

    with Index(folder, create=False) as index:
        for path in index.remove(*names):
            print(f"removed  {common.printable(path)}")


@app.command("list")
def list_videos(folder: common.IndexFolder, as_json: common.Json = False) -> None:
    """List the videos: id, duration, keyframes and paths."""
    from cdva.archive.index import Index

    with Index(folder, create=False) as index:
        for entry in index.entries():
            if as_json:
                print(json.dumps(asdict(entry)))
                continue
            for path in entry.paths:
                partial = "  (partial)" if entry.partial else ""
                print(
                    f"{entry.id}  {clock(entry.duration):>11}  {entry.keyframes:6}  {common.printable(path)}{partial}"
                )


@app.command()
def check(
    folder: common.IndexFolder,
    repair: Annotated[
        bool, typer.Option("--repair", help="Drop the videos of damaged shards, to be added again.")
    ] = False,
) -> None:
    """Read the whole index and verify its checksums. Exits with 1 if anything is wrong."""
    from cdva.archive.index import Index

    with Index(folder, create=False) as index:
        faults = index.check(repair)
        print("\n".join(map(common.printable, faults)) or f"ok: {len(index)} videos")
    raise typer.Exit(FAULTS_FOUND if faults else 0)


def main() -> None:
    common.run(app)
