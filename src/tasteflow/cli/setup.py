"""`tasteflow init`: what a file of ratings is understood to hold, as a config to edit."""

import csv
import os
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import tomli_w

from tasteflow import sql
from tasteflow.cli.options import COMMON, Common, Reading, settings_in
from tasteflow.cli.output import print_data, print_json, print_table, say, warn
from tasteflow.config.loading import CONFIG_FILE, load_config
from tasteflow.config.secrets import is_url
from tasteflow.errors import InputError
from tasteflow.io.feedback import ingest_as_before
from tasteflow.io.ingestion import ingest_into
from tasteflow.io.retries import retrying
from tasteflow.io.sources.fetching import fetch
from tasteflow.store.files import replacing

_REST = """
# Uncomment what you need. docs/settings.md has every setting.

# [schedule]  # for `tasteflow up`
# cron = "0 3 * * *"
# timezone = "UTC"

# [gate]
# max_age_days = 2  # raise an alarm when the ratings stop arriving

# [publish]  # every user's list, after each run
# to = "lists.parquet"

# [model.mf-wide]  # a model of your own, beside the built-in ones
# family = "mf"
# factors = 64
"""


def init(data: str, /, *, reading: Reading = None, common: Common = COMMON) -> None:
    """Show what is understood of a table of ratings, and write that to a commented tasteflow.toml."""
    file = common.config or CONFIG_FILE
    if file.exists():
        raise InputError(f"{file} exists, and would be lost. Move it away, or name another with --config.")
    config = load_config(os.devnull, {"data": {"source": data, **settings_in(reading)}})
    given = config.data
    with TemporaryDirectory() as folder, sql.connect(out := Path(folder)) as database:
        source = retrying(lambda: fetch(given.require_source(), given.query, out), config.retries, warn)
        facts = ingest_as_before(
            lambda columns: SimpleNamespace(facts=ingest_into(out, database, out, source, columns)),
            given.columns(),
            None,
        ).facts
        [facts["users"], facts["items"]] = database.sql(
            "SELECT count(DISTINCT user_id), count(DISTINCT item_id) FROM cleaned WHERE reason IS NULL"
        ).fetchall()[0]
        with (out / "rejects.csv").open(encoding="utf-8", newline="") as lines:
            rejects = list(islice(csv.DictReader(lines), 5))
    with replacing(file) as draft:
        draft.write_text(
            _config_text(given.model_dump(exclude_defaults=True), facts, file, common.store), encoding="utf-8"
        )
    if common.json:
        print_json({"config": str(file), "data": facts, "first_rejects": rejects})
        return
    print_data(facts)
    if rejects:
        say("The first rejected rows:")
        print_table([{**reject, "row": reject["row"][:70]} for reject in rejects], hide=["file"])
    say(f"Wrote {file}. Next: tasteflow train" + (f" --config {file}" if common.config else ""))


def _config_text(given: dict[str, Any], facts: dict[str, Any], file: Path, store: Path | None) -> str:
    def near(location: str) -> str:
        if is_url(location):
            return location
        path = os.path.relpath(location, file.absolute().parent)
        return f"./{path}" if is_url(path) else path

    roles, scale = facts["columns"], facts["scales"][0]
    understood = {"layout": "long" if roles else "wide", "feedback": facts["feedback"]}
    if roles:
        understood |= {
            f"{role}_col": roles[role]
            for role in ("user", "item", "rating", "time", "name", "count")
            if roles.get(role)
        }
        understood["aspect_cols"] = roles["aspects"]
    settings = given | {key: near(given[key]) for key in ("source", "events", "items") if key in given} | understood
    text = "# Paths are relative to this file.\n" + tomli_w.dumps(
        {**({"store": near(str(store))} if store else {}), "data": settings}
    )
    if any("${SECRET_" in given.get(key, "") for key in ("source", "events", "items")):
        text += "# The password is not saved here. Put it in the environment variable that the address names.\n"
    found = {"scale": [scale["low"], scale["high"]], "missing": facts["missing"]["overall"]}
    remarks = {"scale": "as found; set it to reject ratings outside it", "missing": "numbers that mean unrated"}
    return (
        text
        + "".join(
            f"# {key} = {found[key]}  # {remarks[key]}\n"
            for key in found
            if key not in settings and "events" not in facts
        )
        + _REST
    )
