"""cdva-train"""

from pathlib import Path
from typing import Annotated

import typer

from cdva.cli import common
from cdva.errors import SettingsError

app = common.make_app()


@app.command()
def train(
    photos: Annotated[
        Path, typer.Argument(metavar="PHOTOS", help="A folder of unrelated photographs; hundreds are enough.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="The same photographs and seed give the same model.")
    ] = 0,
) -> None:
    """Learn feature selection and RVD-W from photographs. Other commands take the result by --model."""
    from cdva.media.inputs import PICTURE_SUFFIXES
    from cdva.model import load_model
    from cdva.training import trainer

    pictures = [found.path for found in common.found_inputs([photos]) if found.path.suffix.lower() in PICTURE_SUFFIXES]
    if not pictures:
        raise SettingsError(f"{photos}: no photographs there")
    if output.exists():
        try:
            load_model(output)
        except SettingsError:
            raise SettingsError(f"{output}: it is not a cdva model, so it is not overwritten") from None
    output.parent.mkdir(parents=True, exist_ok=True)
    pictures = list(trainer.thinned(pictures))
    with common.progress("Training", 2 * len(pictures)) as advance:
        model = trainer.train(pictures, seed, advance)
    model.save(output)
    common.say(f"{output}: model {model.identity.hex()}, from {len(pictures)} photographs")


def main() -> None:
    common.run(app)
