"""What scripts/clients writes is up to date."""

import pytest

from clients.generator.api import Api
from clients.generator.javascript import declarations, javascript_files
from clients.generator.python import python_files
from tinyrec_app.servers.api import document


def stale(files):
    return [path.name for path, text in files.items() if path.read_text("utf-8") != text]


def test_the_types_and_operations_are_those_of_the_api():
    api = Api(document())
    assert stale(python_files(api) | javascript_files(api)) == [], "run scripts/clients"


@pytest.mark.servers
def test_the_module_passes_tsc_and_its_declarations_are_its_own():
    assert stale(declarations()) == [], "run scripts/clients"


def test_a_post_that_may_change_something_gets_no_method():
    described = document()
    post = described["paths"]["/api/v1/rank"]["post"] | {"summary": "Issue a voucher."}
    described["paths"]["/api/v1/vouchers"] = {"post": post}
    with pytest.raises(ValueError, match="unsafe to retry"):
        Api(described)
