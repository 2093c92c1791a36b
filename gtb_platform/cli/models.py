"""`gtb models`"""

from typing import Annotated

import typer

from gtb_platform.errors import ModelError, StudyError


def models(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="What --check runs on: models, groups, module:Class, operator:module:Class, graph:module:function.",
        ),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Run the leak and contract tests.")] = False,
) -> None:
    """List every model, with its family and whether it reads edge weights; or check some."""
    if check:
        _check(names or [])
    elif names:
        raise StudyError(f"Names go with --check: gtb models --check {' '.join(names)}")
    else:
        _list()


def _list() -> None:
    import polars as pl

    from gtb_platform.cli.display import say, show
    from gtb_platform.models.registry import GROUPS, MODELS

    rows = [
        (name, spec.family, spec.edge_weights if spec.graph else None, spec.unavailable)
        for name, spec in MODELS.items()
    ]
    columns = {"name": "model", "family": "family", "weights": "reads edge weights", "why": "cannot run"}
    show(pl.DataFrame(rows, list(columns), orient="row", infer_schema_length=None), columns)
    say("Groups: " + ", ".join(f"{name} ({len(members)} models)" for name, members in GROUPS.items()) + ".")


def _check(names: list[str]) -> None:
    from gtb_platform.cli.display import say
    from gtb_platform.models.registry import GROUPS, MODELS
    from gtb_platform.stages.contract import check_model

    if not names:
        pretrained = [name for name, spec in MODELS.items() if "checkpoint" in spec.defaults]
        say(f"Left out unless named, as they download weights: {', '.join(pretrained)}.")
        names = [name for name, spec in MODELS.items() if not spec.unavailable and name not in pretrained]
    names, failed = [name for group in names for name in GROUPS.get(group, (group,))], []
    for name in names:
        findings = check_model(name)
        passed = [finding.check for finding in findings if finding.status == "passed"]
        say(f"{name}: passed {', '.join(passed) or 'nothing'}")
        for finding in findings:
            if finding.status != "passed":
                say(f"  {finding.status} {finding.check}: {finding.detail}")
        if any(finding.status == "failed" for finding in findings):
            failed.append(name)
    if failed:
        raise ModelError(f"{len(failed)} of {len(names)} failed the contract: {', '.join(failed)}.")
