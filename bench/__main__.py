"""`make bench`: measure, and write the results page.

Each section is a module with `jobs(quick)`, which names its measurements, and `page(figures,
folder)`, which gives its Markdown and may draw pictures in `folder`.
"""

import json
from importlib import import_module
from pathlib import Path

import click

from bench import store
from bench.headline import headline, update_readme
from qfpga.spec.errors import QfpgaError

SECTIONS = (
    "rows",
    "builds",
    "rates",
    "filters",
    "learning",
    "qhd_speed",
    "qhd_learning",
    "link",
    "boards",
    "baselines",
    "ecp5",
    "commands",
)
RESULTS, DOCS, SCRATCH = Path("bench/results"), Path("docs"), Path("build/bench")


@click.command()
@click.argument("wanted", nargs=-1, metavar="[SECTION[:NAME]]...")
@click.option(
    "--quick", is_flag=True, help=f"A few short runs, with their page in {SCRATCH}/quick."
)
@click.option("--page", "page_only", is_flag=True, help="Only redraw the page from stored figures.")
def main(wanted: tuple[str, ...], quick: bool, page_only: bool) -> None:
    """Measure everything, or these sections, or one figure such as rows:16x4x1024.

    A run that is interrupted goes on from where it was when it is started again.
    """
    results, docs = (SCRATCH / "quick",) * 2 if quick else (RESULTS, DOCS)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    try:
        if not page_only:
            _measure(wanted or SECTIONS, results, quick)
    except QfpgaError as error:
        raise click.ClickException(str(error)) from None
    _write_page(results, docs)


def _measure(wanted: tuple[str, ...], results: Path, quick: bool) -> None:
    chosen = {}
    for section, _, only in (word.partition(":") for word in wanted):
        if section not in SECTIONS:
            raise QfpgaError(f"there is no section {section}, only {', '.join(SECTIONS)}")
        jobs = import_module(f"bench.{section}").jobs(quick)
        if only and only not in jobs:
            raise QfpgaError(f"{section} has no {only}, only {', '.join(jobs)}")
        chosen |= {(section, name): job for name, job in jobs.items() if only in ("", name)}

    journal = SCRATCH / ("done-quick" if quick else "done")
    journal.mkdir(exist_ok=True)
    marks = {key: journal / "-".join(key).encode().hex()[:240] for key in chosen}
    for (section, name), job in chosen.items():
        if not marks[section, name].exists():
            figures = job()
            click.echo(f"{section}:{name} {json.dumps(figures)}")
            store.add(results / f"{section}.json", {name: figures})
            marks[section, name].touch()
    for mark in marks.values():
        mark.unlink(missing_ok=True)


def _write_page(results: Path, docs: Path) -> None:
    figures = {section: store.read(results / f"{section}.json") for section in SECTIONS}
    pictures = docs / "images"
    pictures.mkdir(parents=True, exist_ok=True)
    parts = [
        import_module(f"bench.{section}").page(found, pictures).strip()
        for section, found in figures.items()
        if found
    ]
    path = docs / "results.md"
    path.write_text("\n\n".join([headline(figures), *parts]) + "\n", encoding="utf-8")
    if docs == DOCS:
        update_readme(Path("README.md"), figures)
    click.echo(f"Wrote {path}")


if __name__ == "__main__":
    main()
