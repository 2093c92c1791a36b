from collections import Counter
from datetime import UTC, datetime

from gtb_platform.models.neural import trainer
from gtb_platform.stages import tuning
from gtb_platform_tests.grids import experiment_in, grid_frame


def test_each_epoch_of_each_trial_sees_every_day_before_the_validation_span(tmp_path, monkeypatch):
    seen, step = [], trainer.step

    def noted(module, adam, samples, *rest):
        seen[-1].update(row.numpy().tobytes() for row in samples.labels)
        step(module, adam, samples, *rest)

    def in_this_process(work, items, *_, **__):
        for item in items:
            seen.append(Counter())
            work(item)
            yield item, None

    monkeypatch.setattr(trainer, "step", noted)
    monkeypatch.setattr(tuning, "run_all", in_this_process)
    experiment = experiment_in(
        tmp_path,
        grid_frame(2, 49, datetime(2023, 2, 12, 23, tzinfo=UTC)),
        windows={"length": "week", "validation": "7d"},
        models=[{"model": "GraphConv", "options": {"epochs": 4, "width": 2}}],
        tuning={"trials": 3, "space": {"operator": ["GraphConv"], "width": [4], "graph": ["identity"]}},
    )
    tuning.tune(experiment)
    # 35 days precede the test: one for the first lags, and seven to validate on.
    assert {len(days) for days in seen} == {27}
    assert {tuple(set(days.values())) for days in seen} == {(1,), (4,)}
