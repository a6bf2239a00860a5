"""The guards and metrics around an app whose model never loads, in this process."""

import pytest
from fastapi.testclient import TestClient

from citetrace.server.app import create_app
from citetrace.server.guards import Policy


def test_it_is_live_but_not_ready():
    with TestClient(create_app(lambda: None, Policy(loopback=False, api_key="yes", body_bytes=100))) as client:
        assert [client.get(path).status_code for path in ("/live", "/ready", "/health")] == [200, 503, 503]


@pytest.mark.parametrize(("headers", "cause"), [({}, "missing"), ({"authorization": "Bearer no"}, "wrong")])
def test_a_refusal_says_whether_the_key_is_missing_or_wrong_and_is_counted(headers, cause):
    with TestClient(create_app(lambda: None, Policy(loopback=False, api_key="yes", body_bytes=100))) as client:
        refused = client.get("/metrics", headers=headers)
        assert (refused.status_code, refused.json()["detail"].split(".")[0]) == (401, f"The API key is {cause}")
        metrics = client.get("/metrics", headers={"x-api-key": "yes"}).text
    assert 'citetrace_requests_total{route="other",status="401"} 1.0' in metrics
