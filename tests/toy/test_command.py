import csv
import math

import pytest
from PIL import Image

from toy._cli import main

SMALL = ["--steps", "30", "--workers", "1", "--solver", "pcgrad", "--lam", "0.6"]


def test_the_default_methods_are_drawn_and_tabled(tmp_path, capsys):
    assert main(["--steps", "20", "--workers", "1", "--out", str(tmp_path / "new")]) == 0
    with (tmp_path / "new" / "ends.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    plain = ["MGDA", "PCGrad", "CAGrad"]
    assert [row["method"] for row in rows[::3]] == plain + [f"{m} + MSOO (λ = 0.6)" for m in plain]
    for row in rows:
        distance = math.dist((float(row["x1"]), float(row["x2"])), (0, -8.355))
        assert float(row["to_optimum"]) == pytest.approx(distance, abs=1e-3)
    for name in ("paths.png", "losses.png"):
        with Image.open(tmp_path / "new" / name) as picture:
            assert len(picture.getcolors(10**6)) > 100
    assert "CAGrad + MSOO" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "mark"), [("pdf", b"%PDF"), ("SVG", b"<?xml"), ("gif", b"GIF8")])
def test_other_formats(tmp_path, kind, mark):
    assert main([*SMALL, "--lr", "0.3", "--format", kind, "--out", str(tmp_path)]) == 0
    assert (tmp_path / f"paths.{kind.lower()}").read_bytes().startswith(mark)
    if kind == "gif":
        with Image.open(tmp_path / "paths.gif") as picture:
            assert picture.n_frames > 10


@pytest.mark.slow
def test_the_sweep(tmp_path):
    assert main(["--sweep", "--steps", "20", "--workers", "1", "--out", str(tmp_path)]) == 0
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["sweep.png"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--solver", "mgad"], "Did you mean 'mgda'"), (["--noise", "-1"], "noise must be")],
)
def test_bad_flags_get_one_line_and_write_nothing(tmp_path, capsys, flags, message):
    assert main([*flags, "--out", str(tmp_path / "new")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not any(tmp_path.iterdir())


def test_only_unmodified_output_is_replaced_without_overwrite(tmp_path, monkeypatch):
    arguments, table = [*SMALL, "--format", "svg", "--out", str(tmp_path)], tmp_path / "ends.csv"

    def assert_refused():
        table.write_text("user data")
        with monkeypatch.context() as patch:
            patch.setattr("toy._cli.compare", lambda **_: pytest.fail("The runs started."))
            assert main(arguments) == 2
        assert table.read_text() == "user data"

    assert_refused()
    assert main([*arguments, "--overwrite"]) == main(arguments) == 0
    assert_refused()


def test_an_output_folder_that_is_a_file_is_refused_before_the_runs(tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    assert main(["--out", str(tmp_path / "taken")]) == 2
    assert "Give another --out" in capsys.readouterr().err
    assert (tmp_path / "taken").read_text() == "mine"
