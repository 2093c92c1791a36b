"""`gtb models`"""


def models() -> None:
    """List every model, with its family and whether it reads edge weights."""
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
