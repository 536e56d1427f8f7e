import csv
import html
from pathlib import Path

import pytest

from tasteflow import Recommender
from tasteflow.text import markdown_safe
from tests.support import run_command, write


def test_train_prints_counts_and_the_comparison(cli, reviews):
    reviews.to_csv("reviews.csv", index=False)
    with Path("reviews.csv").open("a") as file:
        file.write("half a row\n" + reviews[:2].to_csv(index=False, header=False))
    result = cli("train", "reviews.csv", "--models", "bias,popular")
    assert result.status == 0
    assert "6,003 rows, 1 rejected, 2 duplicates: 6,000 ratings by 200 users of 150 items" in result.out
    assert "RMSE" in result.out
    assert result.err == ""
    summary = cli("train", "reviews.csv", "--models", "bias,popular", "--json").json
    assert summary["promoted"]
    assert all(stage["cached"] for stage in summary["stages"])
    assert summary["metrics"]["popular"]["rmse"] is None
    assert Path(summary["rejects"]).read_text().splitlines()[1].startswith("6002,")
    assert [row["version"] for row in cli("versions", "--json").json if row["current"]] == [summary["version"]]


def test_recommend_and_similar_match_the_api(cli, trained):
    recommender = Recommender.open(trained)
    answer = cli("recommend", "generated-3", "--weights", "aroma=2", "-n", 4, "--store", trained, "--json").json
    assert [row["item"] for row in answer["items"]] == recommender.recommend("generated-3", 4, "aroma=2")[
        "item"
    ].tolist()
    assert answer["version"] == recommender.version
    assert recommender.similar(5, 1)["name"][0] in cli("similar", 5, "--store", trained).out


@pytest.mark.parametrize("command", ["recommend", "compare --user"])
def test_lists_fit_100_columns(cli, train, reviews, command):
    train(reviews.assign(beer_name=reviews["beer_name"] * 4), models="popular,bias,mf,item-cosine,item-adjusted")
    lines = cli(*command.split(), "generated-3", "--weights", "aroma=2").out.splitlines()
    assert len(lines) > 10
    assert max(map(len, lines)) <= 100


def test_predict_keeps_every_row_and_marks_baselines(cli, trained):
    pairs = write("pairs.csv", "item,user\n5,generated-3\n5,stranger\n5,generated-3\n")
    result = cli("predict", pairs, "--out", "out.csv", "--store", trained)
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["fallback"] for row in rows] == ["false", "true", "false"]
    assert float(rows[2]["rating"]) == pytest.approx(Recommender.open(trained).predict(["generated-3"], [5])[0])
    assert "'stranger'" in result.err


def test_users_text_stays_text(cli):
    write("r.csv", "user,item,item_name,rating\na,-1,[red]\x1b[2Jx,5\na,@x,=1+1,4\nb,3,Plain,1\n")
    cli("train", "r.csv", "--models", "popular")
    assert "[red]\\x1b[2Jx" in cli("recommend", "b").out
    assert "apostrophe" in cli("export", "lists.csv").err
    rows = list(csv.DictReader(Path("lists.csv").read_text().splitlines()))
    assert [(row["item"], row["name"]) for row in rows[1:]] == [("-1", "[red]\x1b[2Jx"), ("'@x", "'=1+1")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train"], "Name a file of ratings"),
        (["train", "missing.csv"], "No such file"),
        (["train", "r.csv", "--models", "nf"], "Unknown model 'nf'"),
        (["train", "r.csv", "--weights", "aroma=2"], "Weights need aspect ratings"),
        (["train", "r.csv", "--wieghts", "x"], "--wieghts"),
        (["recommend", "a"], "no trained version"),
        (["recommend", "a", "-n", "many"], "many"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(cli, arguments, message):
    write("r.csv", "user,item,rating\na,1,5\n")
    result = cli(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err.splitlines()[-1]
    assert "Traceback" not in result.err


def test_the_demo_says_that_it_is_generated_and_spares_real_stores(cli, trained):
    write("tasteflow.toml", f'store = "{trained}"\nweights = {{food = 2}}')
    result = cli("demo")
    assert result.status == 0
    assert result.out.startswith("Generated beer reviews")
    assert "aroma=3" in result.out
    assert result.out.endswith(" serve --store .tasteflow-demo --config /dev/null --open\n")
    assert "your own versions" in cli("demo", "--store", trained).err


@pytest.mark.parametrize("command", ["recommend generated-3", "similar 5", "predict p.csv", "export x.csv", "versions"])
def test_reading_commands_load_neither_prefect_nor_dask(trained, command):
    write("p.csv", "user,item\ngenerated-3,5\n")
    result = run_command(*command.split(), "--store", trained, python=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "numpy" in imported
    assert not imported & {"prefect", "dask", "distributed"}


def test_init_writes_a_config_that_trains_the_same(cli):
    write("my ratings.csv", 'who;"the ""thing""";stars;food\na;1;4;3\na;2;bad;1\nb;1;0;2\nb;2;5;5\n')
    flags = ["--user-col", "who", "--item-col", 'the "thing"']
    result = cli("init", "my ratings.csv", *flags)
    assert all(
        part in result.out for part in ("rating = stars", "Aspects: food", "0 is read as unrated", "not a number")
    )
    assert "would be lost" in cli("init", "my ratings.csv").err
    from_config = cli("train", "--models", "bias", "--json").json
    Path("tasteflow.toml").unlink()
    assert (
        cli("train", "my ratings.csv", *flags, "--models", "bias", "--json").json["version"] == from_config["version"]
    )


def test_the_tables_for_sheets(cli):
    write("r.csv", "User,=Up,Big,Jaws\nann,4,,2\nbob,5,3,1\ncy,,3,4\n")
    cli("train", "r.csv", "--models", "item-cosine-textbook")
    recommender = Recommender.open()
    for table in ("scores", "similarities"):
        cli("export", f"{table}.csv", "--table", table, "--wide")
        cli("export", f"long-{table}.csv", "--table", table)
    scores, similarities = (
        list(csv.reader(Path(f"{table}.csv").read_text().splitlines())) for table in ("scores", "similarities")
    )
    assert scores[0] == ["user", "'=Up", "Big", "Jaws"]
    assert list(map(float, scores[1][1:])) == pytest.approx([-1, recommender.predict("ann", "Big")[0], -1])
    assert list(map(float, similarities[1][1:])) == pytest.approx([1, 1, 13 / (41 * 5) ** 0.5])
    assert len(Path("long-scores.csv").read_text().splitlines()) == 1 + 3 * 3
    assert cli("export", "x.csv", "--table", "scores", "--min-ratings", 2).status == 2


def test_markdown_and_the_rejects_file_keep_text_as_text(cli):
    assert "<" not in markdown_safe("Shirt <XL> [a](b)")
    assert html.unescape(markdown_safe("Shirt <XL> *a*")) == "Shirt <XL> *a*"
    write("r.csv", "user,item,rating\na,1,5\n=1+1,1,x\nb,1,4\n")
    assert ',"\'=1+1,1,x",' in Path(cli("train", "r.csv", "--models", "popular", "--json").json["rejects"]).read_text()


def test_no_output_takes_an_inputs_place(cli):
    ratings, pairs = write("r.csv", "user,item,rating\na,1,5\nb,2,3\n"), write("p.csv", "user,item\na,2\n")
    cli("train", "r.csv", "--models", "bias")
    before = ratings.read_text(), pairs.read_text()
    for arguments in ("export r.csv", "export p.csv --never-file p.csv", "predict p.csv --out p.csv"):
        assert "is an input" in cli(*arguments.split()).err
    assert (ratings.read_text(), pairs.read_text()) == before


def test_lists_are_never_published_empty(cli):
    write("r.csv", "user,item,rating\na,1,5\nb,2,3\n")
    write("tasteflow.toml", 'models = ["popular"]\n[publish]\nto = "new/lists.csv"\nonly_file = "stock.csv"')
    write("stock.csv", "item\n1\n")
    assert cli("train", "r.csv").status == 0
    write("stock.csv", "item\n")
    assert "leave no item" in cli("train", "r.csv").err
    assert len(Path("new/lists.csv").read_text().splitlines()) == 2
