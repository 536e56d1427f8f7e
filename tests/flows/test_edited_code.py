"""Code is really edited, in a copy, and really run. So is a model from another package."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tasteflow
from benchmarks.clusters import started_cluster
from tasteflow import InputError, Recommender
from tasteflow.store.versions import Store
from tests.support import checksums, computed, run_command

CHECKOUT = Path(__file__).parents[2]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def models_in(stages):
    return {stage.split(":")[1] for stage in stages if stage.startswith("fit:")}


@pytest.fixture
def run(prefect_server, reviews, tmp_path):
    """A command, with the folder site/ on Python's path."""
    reviews.to_csv("r.csv", index=False)

    def run(*arguments, status=0):
        result = run_command(*arguments, "--json", env=prefect_server.settings | {"PYTHONPATH": str(tmp_path / "site")})
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout)

    return run


def test_an_edit_reruns_just_what_is_downstream_with_the_new_code(run):
    copy = Path(shutil.copytree(CHECKOUT / "src/tasteflow", "site/tasteflow"))
    for folder in ("deployments", "flows", "sql", "tasks"):
        shutil.copytree(CHECKOUT / folder, copy / folder)

    def after_editing(file, old, new):
        edit(copy / file, old, new)
        return computed(run("train", "r.csv", "--models", "mf,popular"))

    run("train", "r.csv", "--models", "mf,popular")
    before = checksums(".tasteflow", "fit:mf")
    assert after_editing("errors.py", "Bad input or settings.", "Bad input.\n\n    Or bad settings.") == set()

    # mf's kernels are in another file, whose cached machine code must not be used again.
    stages = after_editing("kernels/simd.py", "[ir.FloatType()(-0.0),", "[ir.FloatType()(1e-4),")
    assert models_in(stages) == {"mf"}
    assert checksums(".tasteflow", "fit:mf") != before

    stages = after_editing("sql/weigh.sql", "::FLOAT AS", "::FLOAT * 0.999 AS")
    assert {stage for stage in stages if ":" not in stage} == {"weigh", "score", "report"}
    assert models_in(stages) == set()  # neither is fitted to the weighted rating


@pytest.fixture(scope="module")
def installed_example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(CHECKOUT / "examples/slope-one", folder / "source")
    install = ["pip", "install", "--quiet", "--no-index", "--no-build-isolation", "--target", folder / "site", source]
    subprocess.run([sys.executable, "-m", *install], check=True)
    return folder / "site"


@pytest.fixture
def example(installed_example):
    return Path(shutil.copytree(installed_example, "site")).absolute()


TRAIN = "train", "r.csv", "--models", "slope-one,bias"


def test_the_example_keeps_the_contract(example, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(example))
    tests = shutil.copy(CHECKOUT / "examples/slope-one/test_slope_one.py", ".")
    result = subprocess.run([sys.executable, "-m", "pytest", tests], capture_output=True, text=True)
    assert "11 passed" in result.stdout, result.stdout


def test_an_outside_model_is_cached_gated_served_and_missed(example, run):
    run(*TRAIN, "--seed", 1, "--weights", "aroma=2")
    first = run(*TRAIN)  # the gate finds that the same code gives the same answers
    assert 0.3 < first["metrics"]["slope-one"]["rmse"] < 0.6
    assert len(run("recommend", "generated-3", "--model", "slope-one", "--weights", "aroma=2")["items"]) == 10
    assert computed(run(*TRAIN)) == set()

    edit(example / "slope_one.py", "sums - sums.swapaxes(0, 1)", "sums.swapaxes(0, 1) - sums")
    held = run(*TRAIN, status=3)
    assert models_in(computed(held)) == {"slope-one"}
    assert "RMSE of slope-one" in held["gate"]["reason"]

    edit(example / "slope_one.py", "sums.swapaxes(0, 1) - sums", "sums - sums.swapaxes(0, 1)")
    edit(example / "slope_one.py", "yield ratings", "yield 6 - ratings")  # the old version's answers change too
    assert f"now gives version {first['version']} an RMSE" in run(*TRAIN, status=3)["gate"]["reason"]

    edit(example / "slope_one.py", "damping", "shrinkage")
    assert "missing or changed" in run(*TRAIN, status=3)["gate"]["reason"]

    shutil.rmtree(example)
    with pytest.raises(InputError, match="Nobody was forgotten"):
        tasteflow.forget("generated-3")
    Path("tasteflow.toml").write_text('models = ["slope-one"]')
    manifest = Store(".tasteflow").manifest()
    assert manifest.to_json()["models"]["slope-one"]["settings"] == {"head": 1000, "damping": 10}
    assert len(Recommender.open().recommend("generated-3", model="bias")) == 10
    with pytest.raises(InputError, match="provides the model family 'slope-one' is missing"):
        Recommender.open().recommend("generated-3", model="slope-one")
    assert "whose package is missing" in run("train", "r.csv", "--models", "bias", status=3)["gate"]["reason"]


def test_an_outside_model_runs_on_a_cluster_whose_workers_have_it(example, run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(example))
    with started_cluster(tmp_path, workers=1) as client:
        on_cluster = run(*TRAIN, "--scheduler", client.scheduler.address, "--store", "cluster")
        assert on_cluster["metrics"] == run(*TRAIN)["metrics"]
        edit(example / "slope_one.py", "5 * prior", "6 * prior")
        assert "has slope-one's code" in run_command(*TRAIN, "--scheduler", client.scheduler.address).stderr
