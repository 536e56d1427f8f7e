import pytest

from tasteflow.flows.compare import compare
from tasteflow.flows.recommend import recommend


@pytest.mark.parametrize("flow", [compare, recommend])
def test_every_field_has_its_own_help(flow):
    assert [name for name, field in flow.parameters.properties.items() if not field.get("description")] == []
