"""The commands that list items. They load neither Prefect nor Dask."""

from typing import Annotated

from tasteflow.cli.options import COMMON, FLAGS, Common, VersionId
from tasteflow.cli.output import print_json, print_table, say, say_wrapped
from tasteflow.config.options import ListOptions, RecommendOptions, given_options
from tasteflow.data.weights import describe_weights
from tasteflow.kernels.arrays import rows_of
from tasteflow.reports.wording import BY_RATING
from tasteflow.serving import lists
from tasteflow.serving.answers import AnsweredBy, Recommendations, Similar, answered_by
from tasteflow.serving.similar import least_co_raters
from tasteflow.serving.similar import similar as find_similar

SAID_IN_TITLE = ("model", "version")
_SAID_IN_REASON = ("fallback", "reason_kind", "reason_items")


def recommend(
    *users: str,
    options: Annotated[RecommendOptions, FLAGS] = RecommendOptions(),
    version: VersionId = None,
    common: Common = COMMON,
) -> None:
    """List the items that users do not have yet and should like most.

    With no user, the list is for everyone in --ratings, or else for a visitor. Repeat a flag to give it several values.
    """
    opened = common.open(version)
    choice, columns = lists.recommend(opened, users, options)
    answer, rows, everyone = answered_by(opened, choice), rows_of(columns), {*users, *columns["user"]}
    if common.json:
        print_json(Recommendations(**answer, items=rows))
        return
    who = f"{len(everyone)} users" if len(everyone) > 1 else next(iter(everyone), "") or "a visitor"
    order = f", {BY_RATING} first" if opened.lists_by_rating(choice.model) else ""
    say_wrapped(f"For {who}, {in_words(answer)}{order}")
    print_table(rows, hide=(*SAID_IN_TITLE, *_SAID_IN_REASON, *(() if len(everyone) > 1 else ("user",))), fit=True)
    if not rows:
        say("No item is left to recommend.")


def similar(
    item: str,
    /,
    *,
    options: Annotated[ListOptions, FLAGS] = ListOptions(),
    version: VersionId = None,
    common: Common = COMMON,
) -> None:
    """List the items most like one that is given by its ID or its name."""
    opened = common.open(version)
    model, columns = find_similar(opened, item, options)
    if common.json:
        print_json(Similar(item=item, model=model, version=opened.manifest.version, items=rows_of(columns)))
        return
    attributes = " and the attributes" if opened.features and not options.model else ""
    say(f"Like {item}, by {model}{attributes}, version {opened.manifest.version}")
    print_table(rows_of(columns), digits=5, hide=SAID_IN_TITLE, fit=True)
    if not len(columns["item"]):
        least, why = least_co_raters(opened, model), ""
        if given_options(options).keys() - {"n", "model"}:
            why = " The filters may have left none."
        elif least > 1:
            alike = ", or it has like attributes" if attributes else ""
            why = f" One counts only if {least} or more people have both{alike}."
        say(f"No item is similar to it.{why}")


def in_words(answer: AnsweredBy) -> str:
    ratings = f" (ratings by {answer['rated_by']})" if answer["rated_by"] not in (None, answer["model"]) else ""
    weights = f", {describe_weights(answer['weights'], answer['blend'])}" * (answer["feedback"] == "ratings")
    return f"by {answer['model']}{ratings}, version {answer['version']}{weights}"
