"""`tasteflow init`: what a file of ratings is understood to hold, as a config to edit."""

import csv
import json
import os
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from types import SimpleNamespace
from typing import Any

import tomli_w

from tasteflow import sql
from tasteflow.cli.options import COMMON, Common, Reading, settings_in
from tasteflow.cli.output import print_data, print_json, print_table, say, warn
from tasteflow.config.loading import CONFIG_FILE, load_config
from tasteflow.config.schema import ColumnConfig
from tasteflow.config.secrets import is_url
from tasteflow.errors import InputError, advising
from tasteflow.io.feedback import EVENTS_FLAGS, SHARED_FLAGS, ingest_as_before
from tasteflow.io.ingestion import ingest_into
from tasteflow.io.items_file import join_items
from tasteflow.io.retries import retrying
from tasteflow.io.sources.fetching import ItemsFile, Source, fetch
from tasteflow.paths import exists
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
    if exists(file):
        raise InputError(f"{file} exists, and would be lost. Move it away, or name another with --config.")
    config = load_config(os.devnull, {"data": {"source": data, **settings_in(reading)}})
    given = config.data
    with TemporaryDirectory() as folder, sql.connect(out := Path(folder)) as database:

        def fetched(location: str, query: str | None) -> Source:
            return retrying(lambda: fetch(location, query, Path(mkdtemp(dir=out))), config.retries, warn)

        def ingest(source: Source, columns: ColumnConfig, trained: dict[str, Any] | None = None) -> SimpleNamespace:
            return SimpleNamespace(facts=ingest_into(out, database, out, source, columns, trained))

        def ids_of(kind: str) -> set[str]:
            return set(
                database.sql(f"SELECT DISTINCT {kind}_id AS id FROM cleaned WHERE reason IS NULL").fetchnumpy()["id"]
            )

        source = fetched(given.require_source(), given.query)
        facts = ingest_as_before(partial(ingest, source), given.columns(), None).facts
        users, items, described = ids_of("user"), ids_of("item"), json.loads((out / "items.json").read_text())
        with (out / "rejects.csv").open(encoding="utf-8", newline="") as lines:
            rejects = list(islice(csv.DictReader(lines), 5))
        if given.events:
            with advising(*SHARED_FLAGS, **EVENTS_FLAGS):
                facts["events_file"] = ingest(
                    fetched(given.events, given.events_query), given.events_columns(), facts
                ).facts
            users, items = users | ids_of("user"), items | ids_of("item")
        if given.items:
            listed = ItemsFile(fetched(given.items, given.items_query), given.items_key_col, given.items_name_col)
            facts["notes"] += join_items(database, out, listed, items, described)[1]
        facts |= {"users": len(users), "items": len(items)}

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


def _config_text(given: dict[str, Any], facts: dict[str, Any], file: Path, store: str | None) -> str:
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
