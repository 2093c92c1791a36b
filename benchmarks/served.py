"""A real `gtb ui`, whose jobs are launched as its pages launch them: through GraphQL, the queue and the daemon."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx
from measure import Usage, watch

_LAUNCH = """mutation($run: ExecutionParams!) {
  launchRun(executionParams: $run) { __typename ... on Error { message } }
}"""
_RUNS = "{ runsOrError { ... on Runs { results { status } } } }"
_PLACE = "{ repositoriesOrError { ... on RepositoryConnection { nodes { name location { name } } } } }"


@dataclass(frozen=True)
class Served:
    pid: int
    port: int

    def ask(self, query: str, variables: Mapping[str, Any] | None = None) -> dict[str, Any]:
        body = {"query": query, "variables": variables}
        return httpx.post(f"http://127.0.0.1:{self.port}/graphql", json=body, trust_env=False).json()["data"]

    def run(self, job: str, span: tuple[str, str] | None = None, followers: int = 0) -> Usage:
        """From the click until the run has ended, and so have the `followers` that a sensor starts."""
        [place] = self.ask(_PLACE)["repositoriesOrError"]["nodes"]
        selector = {"repositoryLocationName": place["location"]["name"], "repositoryName": place["name"]}
        tags = [
            {"key": f"dagster/asset_partition_range_{end}", "value": key}
            for end, key in zip(("start", "end"), span or (), strict=False)
        ]
        wanted = len(self._statuses()) + 1 + followers
        run = {"selector": selector | {"jobName": job}, "executionMetadata": {"tags": tags}}
        if (reply := self.ask(_LAUNCH, {"run": run})["launchRun"])["__typename"] != "LaunchRunSuccess":
            sys.exit(f"{job} was not launched: {reply}")

        def status() -> int | None:
            time.sleep(0.3)
            statuses = self._statuses()
            return 1 if "FAILURE" in statuses else 0 if statuses.count("SUCCESS") >= wanted else None

        return watch(self.pid, status)

    def _statuses(self) -> list[str]:
        return [run["status"] for run in self.ask(_RUNS)["runsOrError"]["results"]]


@contextmanager
def served(command: list[str], environment: Mapping[str, str]) -> Iterator[Served]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*command, "ui", "--port", str(port)]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            ui, loaded = Served(process.pid, port), False
            while not loaded and process.poll() is None:
                time.sleep(0.5)
                with suppress(httpx.TransportError):
                    loaded = ui.ask(_PLACE)["repositoriesOrError"].get("nodes")
            yield ui
        finally:
            process.terminate()
