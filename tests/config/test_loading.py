from pathlib import Path

import pytest

from tasteflow import InputError
from tasteflow.config.loading import load_config
from tests.support import write


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    write("tasteflow.toml", "seed = 1\nn = 5\nworkers = 1\nweights = {aroma = 2}\n[split]\nholdout = 0.3")
    monkeypatch.setenv("TASTEFLOW_N", "7")
    monkeypatch.setenv("TASTEFLOW_SEED", "2")
    monkeypatch.setenv("TASTEFLOW_SPLIT__VALIDATION", "0.25")
    config = load_config(overrides={"seed": 3, "workers": None, "weights": {"taste": 3}})
    assert (config.seed, config.n, config.workers, config.weights) == (3, 7, 1, {"taste": 3})
    assert (config.split.holdout, config.split.validation) == (0.3, 0.25)


def test_paths_in_the_file_are_relative_to_it(tmp_path):
    Path("site").mkdir()
    config = load_config(write("site/settings.toml", 'store = "models"\n[data]\nsource = "r.csv"'))
    assert (config.store, config.data.source) == (str(tmp_path / "site/models"), str(tmp_path / "site/r.csv"))


def test_entries_of_ones_own_join_the_defaults():
    write("tasteflow.toml", '[model.wide]\nfamily = "mf"\nfactors = 64\n[model.mf]\nepochs = 3')
    entries = load_config().entries()
    assert (entries["wide"].settings.factors, entries["mf"].settings.epochs) == (64, 3)
    assert "popular" in entries
    assert not [name for name in entries if "textbook" in name]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1", "Unknown setting 'sead'. Nearest: 'seed'"),
        ('source = "x"', "Nearest: 'data.source'"),
        ("[split]\nholdot = 0.1", "In split: Unknown setting 'holdot'. Nearest: 'holdout'"),
        ("[split]\nholdout = 2", "split.holdout cannot be 2"),
        ('models = ["fm", "item-cosin"]', "Unknown model 'fm'"),
        ("[model.mf]\nfactor = 3", "Unknown mf setting 'factor'. Nearest: 'factors'"),
        ("[model.mf]\nfactors = 0", "model.mf.factors cannot be 0"),
        ("[model.mf]\nl2 = inf", "model.mf.l2 cannot be inf"),
        ("[model.mine]\nfactors = 3", "add family"),
        ('[model."../x"]\nfamily = "mf"', "letters, digits"),
        ("[data]\nscale = [5, 1]", "lowest must be below"),
        ("seed = ", "Cannot read the config"),
    ],
)
def test_mistakes_are_named(text, message):
    write("tasteflow.toml", text)
    with pytest.raises(InputError, match=message):
        load_config()


def test_published_filters_take_ids_as_numbers_and_refuse_what_is_no_id():
    assert load_config(None, {"publish": {"never": [7, "007"], "where": "abv<6"}}).publish.never == ["7", "007"]
    for wrong in ({"item": 7}, [["7"]], True):
        with pytest.raises(InputError, match="publish.never"):
            load_config(None, {"publish": {"never": wrong}})
