"""One `gtb ui`, with its daemon, driven as a user would."""

import os
import shutil
import signal
import socket
from contextlib import suppress
from types import SimpleNamespace

import dagster as dg
import httpx
import psutil
import pytest

from gtb_platform.orchestration.launch import backtest, shared_instance
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.study.loading import load_study
from gtb_platform_tests.grids import grid_frame, write_study
from gtb_platform_tests.processes import GTB, eventually, is_gone, started

WINDOWS = ("2023-03-13", "2023-03-20", "2023-03-27")
LAUNCH = """mutation($parameters: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $parameters) { ... on LaunchBackfillSuccess { backfillId } }
}"""
CANCEL = "mutation($name: String!) { cancelPartitionBackfill(backfillId: $name) { __typename } }"


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    home = tmp_path_factory.mktemp("ui")
    path = write_study(home / "studies", grid_frame(2), models=["persistence", "published", "profile"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, variables = f"http://127.0.0.1:{port}", {"GTB_HOME": home, "GTB_STUDIES": ""}

    def ask(query, **variables):
        reply = httpx.post(
            f"{url}/graphql", json={"query": query, "variables": variables}, timeout=120, trust_env=False
        )
        return reply.json()["data"]

    def is_up():
        assert server.poll() is None, (home / "log").read_text()
        with suppress(httpx.TransportError):
            return ask("{ assetNodes { id } }")["assetNodes"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GTB_WORKERS", "1")
        patch.delenv("DAGSTER_HOME", raising=False)
        # A model from outside the study: the UI has no definition for most of what this run makes.
        backtest(Experiment.open(load_study(path), home, only=["persistence_week"]))
        experiment = Experiment.open(load_study(path), home)
        with (
            shared_instance(experiment.store) as instance,
            started([*GTB, "ui", "--port", port], home / "log", variables) as server,
        ):
            eventually(is_up, "the server")
            yield SimpleNamespace(url=url, ask=ask, instance=instance, experiment=experiment, server=server)


@pytest.fixture(scope="module")
def page(ui):
    browser_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser_path:
        pytest.skip("needs Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        alone = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=browser_path, args=["--disable-gpu", alone])
        page = browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(180_000)
        page.errors = []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        yield page
        browser.close()


def key(name):
    return dg.AssetKey(["grid", name])


def ended(ui, **tags):
    runs = ui.instance.get_runs(
        dg.RunsFilter(tags={f"dagster/{name}": value for name, value in tags.items()})
    )
    return runs if all(run.is_finished for run in runs) else []


def test_the_runs_of_a_command_are_in_the_history(ui):
    runs = ui.ask("{ runsOrError { ... on Runs { results { status tags { value } } } } }")["runsOrError"]
    own = [run["status"] for run in runs["results"] if {"value": "persistence_week"} in run["tags"]]
    assert own == ["SUCCESS"] * 3


def test_a_backfill_with_a_failing_model_is_followed_by_one_run_of_the_results(ui):
    asked = [f"{model}|{window}" for model in ("persistence", "published") for window in WINDOWS]
    assets = [{"path": key(name).path} for name in ("trained_models", "forecasts")]
    ui.ask(LAUNCH, parameters={"assetSelection": assets, "partitionNames": asked})
    [results] = eventually(lambda: ended(ui, sensor_name="results_after_fits"), "the results")
    assert results.is_success
    query = """{ assetNodeOrError(assetKey: {path: ["grid", "forecasts"]}) {
      ... on AssetNode { partitionStats { numMaterialized numFailed numPartitions } } } }"""
    counts = ui.ask(query)["assetNodeOrError"]["partitionStats"]
    assert counts == {"numMaterialized": 3, "numFailed": 3, "numPartitions": 9}
    assert ui.instance.get_materialized_partitions(key("forecasts")) == set(asked[:3])
    left_out = ui.instance.get_latest_materialization_event(key("aggregation")).asset_materialization.metadata
    assert left_out["left out"].value == Board(ui.experiment).left_out
    assert {name.split()[0] for name in left_out["left out"].value} == {"published", "profile"}
    assert "no published forecast" in left_out["left out"].value["published from 2023-03-20"]
    assert ui.instance.get_latest_materialization_event(key("report"))


def test_the_browser_launches_a_materialization_and_a_backfill(ui, page):
    def versions():
        return len(ui.instance.fetch_materializations(key("ingested_load"), 10).records)

    before = versions()
    page.goto(f"{ui.url}/assets/grid/ingested_load")
    page.get_by_role("button", name="Materialize").first.click()
    eventually(lambda: versions() > before, "the materialization")
    page.get_by_role("tab", name="Checks").click()
    page.get_by_text("stuck_values").first.wait_for()

    earlier = {backfill.backfill_id for backfill in ui.instance.get_backfills()}
    page.goto(f"{ui.url}/locations/gtb_platform.definitions/asset-groups/grid")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="Launch backfill").click()
    [name] = eventually(
        lambda: {b.backfill_id for b in ui.instance.get_backfills()} - earlier, "the backfill"
    )
    # Each later stage would wait for another of the daemon's ticks.
    [first] = eventually(lambda: ended(ui, backfill=name), "its first run")
    ui.ask(CANCEL, name=name)
    assert first.is_success and first.asset_selection == {key("ingested_load"), key("ingested_weather")}

    page.get_by_role("link", name="Runs").first.click()
    page.get_by_text("persistence_week").first.wait_for()
    assert not page.errors


def test_ctrl_c_stops_the_server_and_all_that_it_started(ui):
    eventually(lambda: all(run.is_finished for run in ui.instance.get_runs()), "the runs to end")
    family = psutil.Process(ui.server.pid).children(recursive=True)
    os.killpg(ui.server.pid, signal.SIGINT)
    assert ui.server.wait(200) == 0
    eventually(lambda: all(map(is_gone, family)), "its processes to end", 120)
