"""The mock of GitHub, as a torture run needs it: it reports to the witness, and its clients may be killed."""

import sys

from tests.github.mock_api import MockGitHub
from tests.torture.witness import Report


class WatchedGitHub(MockGitHub):
    def __init__(self, folder, witness):
        super().__init__(folder)
        self._witness = witness

    def graphql(self, query, variables):
        answer = super().graphql(query, variables)
        if "createPullRequest" in query:
            self._witness.take(Report("pull request", text=variables["input"]["headRefName"]))
        return answer

    def rest(self, method, url, body):
        answer = super().rest(method, url, body)
        if "/issues/" in url.path and url.path.endswith("/comments"):
            self._witness.take(Report("comments read"))
        return answer

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)
