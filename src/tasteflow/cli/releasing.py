"""The commands that decide what is live."""

from typing import Annotated, Any

from cyclopts import Parameter

from tasteflow.cli.options import COMMON, Common
from tasteflow.cli.output import print_json, say, warn
from tasteflow.release import switching
from tasteflow.release.publishing import republish
from tasteflow.reports.summary import describe_published

Reason = Annotated[str, Parameter(help="Why, for the record.")]


def promote(version: str, /, *, reason: Reason = "", common: Common = COMMON) -> None:
    """Make a version the current one, whatever the gate said, and publish its lists."""
    _report(switching.promote(common.settings(), version, reason, warn), common)


def rollback(*, reason: Reason = "", common: Common = COMMON) -> None:
    """Go back to the version before the current one, and publish its lists.

    Later runs are trained and checked, but held until you run `tasteflow promote VERSION`.
    """
    _report(switching.rollback(common.settings(), reason, warn), common)
    if not common.json:
        say("Later runs will be trained and checked, but held until you run `tasteflow promote VERSION`.")


def _report(result: dict[str, Any], common: Common) -> None:
    if result["publish_unset"]:
        warn("The published lists were not changed: these settings have no [publish]. The next scheduled run will.")
    if common.json:
        print_json(result)
        return
    replaced = f", in place of {result['previous']}" if result["previous"] not in (None, result["version"]) else ""
    say(f"Version {result['version']} is current{replaced}.")
    if result["published"]:
        say(describe_published(result["published"]))


def publish(*, replace: bool = False, common: Common = COMMON) -> None:
    """Write the current version's lists to where [publish] says, with no training.

    Args:
        replace: Replace the file or the rows even if they are not this store's lists. An input is never replaced.
    """
    published = republish(common.settings(), replace, warn)
    if common.json:
        print_json(published)
    else:
        say(describe_published(published))
