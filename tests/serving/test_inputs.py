"""No output takes the place of an input, or joins one."""

from pathlib import Path

import pytest

from tasteflow import InputError, Recommender
from tasteflow.cli import run
from tasteflow.config.inputs import require_not_input
from tests.support import write

RATINGS = "user,item,rating\na,1,5\nb,2,3\n"


@pytest.fixture(autouse=True)
def _files(_in_own_folder):
    for folder in ("exports/2026/q1", "exports[old]", "elsewhere"):
        Path(folder).mkdir(parents=True)
    for name in ("exports/jan.csv", "elsewhere/feb.csv"):
        write(name, RATINGS)
    Path("exports/feb.csv").symlink_to("../elsewhere/feb.csv")
    Path("shortcut").symlink_to("exports")
    Path("latest.csv").symlink_to("exports/jan.csv")


@pytest.mark.parametrize(
    ("source", "refused", "allowed"),
    [
        ("exports/jan.csv", ["exports/jan.csv", "latest.csv", "elsewhere/../exports/jan.csv"], ["exports/new.csv"]),
        ("latest.csv", ["exports/jan.csv", "latest.csv"], ["new.csv"]),
        ("exports", ["exports/new.csv", "shortcut/a/b.csv", "elsewhere/feb.csv"], ["exports.csv", "exports/../a.csv"]),
        ("exports[old]", ["exports[old]/new.csv"], ["exports/new.csv"]),
        ("exports/*.csv", ["exports/new.csv", "elsewhere/feb.csv"], ["exports/a.parquet", "exports/2026/a.csv"]),
        ("shortcut/*.csv", ["exports/jan.csv", "exports/new.csv"], ["elsewhere/new.csv"]),
        ("exports/**/*.csv", ["exports/new.csv", "exports/2026/q1/a.csv", "exports/x/y/z/a.csv"], ["exports/a.jsonl"]),
        ("*/20[0-9]?/**/r.csv", ["exports/2026/r.csv", "exports/2027/q1/r.csv"], ["exports/r.csv"]),
        ("file://{here}/exports/*.csv", ["exports/new.csv"], ["new.csv"]),
    ],
)
def test_the_rule(source, refused, allowed):
    inputs = [None, source.format(here=Path.cwd())]
    for name in refused:
        with pytest.raises(InputError, match="is an input"):
            require_not_input(Path(name), inputs)
    for name in allowed:
        require_not_input(Path(name), inputs)


def test_every_way_to_write_spares_the_trained_source_and_the_configured_inputs(train, capsys):
    train("exports/**/*.csv", models=["bias"])
    write("pairs.csv", "user,item\na,2\n")
    write("tasteflow.toml", '[data]\nsource = "next"\n[publish]\nnever_file = "delisted.csv"')
    Path("next").mkdir()
    for name in ("exports/jan.csv", "exports/2026/q1/new.csv", "next/new.jsonl", "delisted.csv"):
        for command in (["export", name], ["predict", "pairs.csv", "--out", name]):
            assert run(command) == 2
            assert "is an input" in capsys.readouterr().err
        with pytest.raises(InputError, match="is an input"):
            Recommender.open().export(name)
    assert Path("exports/jan.csv").read_text() == RATINGS

    write("tasteflow.toml", "not = = toml")
    assert Recommender.open(".tasteflow").export("exports/lists.parquet") == 2
