import json

import numpy as np
import pytest

from benchmarks.study import runner, task_job
from benchmarks.study.__main__ import main
from benchmarks.study.records import Records, Row, Run

RUN = Run("tasks", {"task": "helmholtz", "training": {"solver": None}}, 0)


def test_a_record_is_found_whatever_the_order_of_its_settings(tmp_path):
    Records(tmp_path).add(RUN, {"test": 0.123456, "curve": np.array([1.0, np.nan])}, 2.0)
    records = Records(tmp_path)
    reordered = RUN._replace(settings=dict(reversed(RUN.settings.items())))
    assert records.metrics([reordered]) == [{"test": 0.1235, "curve": [1.0, None]}]
    assert RUN._replace(seed=1) not in records
    assert RUN._replace(settings=RUN.settings | {"lr": 1}) not in records


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    Records(tmp_path).add(RUN, {"test": 0.5}, 2.0)
    path = tmp_path / "tasks.jsonl"
    path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert Records(tmp_path).metrics([RUN]) == [{"test": 0.5}]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"version":1,"sett', "Line 2 of .* Delete it"),
        ('{"version":1}', "Line 2 of .* Delete it"),
        ("[]", "Line 2 of .* Delete it"),
        (json.dumps({"version": 2}), "version 2"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    Records(tmp_path).add(RUN, {}, 2.0)
    with (tmp_path / "tasks.jsonl").open("a") as file:
        file.write(line)
    with pytest.raises(ValueError, match=message):
        Records(tmp_path)


def test_an_interrupted_table_resumes_and_repeats_nothing(tmp_path, monkeypatch):
    rows = [Row.of((name,), "tasks", {"name": name}, 2) for name in ("a", "b", "a")]
    calls = []

    def job(data, settings, seed):
        calls.append(f"{settings['name']}{seed}")
        if len(calls) == 3:
            raise KeyboardInterrupt
        return {"test": seed}

    monkeypatch.setattr(task_job, "run", job)
    with pytest.raises(KeyboardInterrupt):
        runner.complete(lambda records: rows, tmp_path, tmp_path, None)
    runner.complete(lambda records: rows, tmp_path, tmp_path, None)
    assert calls == ["a0", "b0", "a1", "a1", "b1"]
    assert len(Records(tmp_path)) == 4


@pytest.mark.parametrize("table", ["controls", "tasks-awkward"])
def test_missing_data_is_named_and_leaves_no_record(tmp_path, capsys, table):
    with pytest.raises(SystemExit, match="1"):
        main(["run", str(tmp_path), table, "--records", str(tmp_path / "records")])
    message = capsys.readouterr().err
    assert str(tmp_path) in message
    assert "layout" in message
    assert len(Records(tmp_path / "records")) == 0
