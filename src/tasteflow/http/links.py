"""Links to the explorer and the report, for whatever is not the server itself."""

from tasteflow.config.schema import Config
from tasteflow.http.listening import address_of
from tasteflow.store.addresses import advertised
from tasteflow.store.versions import Store


def explorer_address(config: Config) -> str:
    """Where it is now, or else where it will be."""
    settings = config.serve
    return settings.url or advertised(Store(config.store), "explorer") or address_of(settings.host, settings.port)


def links_to(config: Config, version: str) -> dict[str, str]:
    address = explorer_address(config)
    return {"Open the report": f"{address}/report?version={version}", "Open the explorer": f"{address}/"}
