import pytest

from benchmarks.tracking import main


@pytest.fixture
def sequence(tmp_path):
    """Two people who are detected perfectly, but for three frames in which one is missed."""
    folder = tmp_path / "walk-01"
    rows = [
        (frame, person, f"{100 * person + 2 * frame},50,40,120")
        for frame in range(1, 21)
        for person in (1, 2)
    ]
    files = {
        "seqinfo.ini": "[Sequence]\nframeRate=10\nseqLength=20\nimWidth=640\nimHeight=480\n",
        "gt/gt.txt": "".join(f"{f},{p},{box},1,1,1\n" for f, p, box in rows),
        "det/det.txt": "".join(
            f"{f},-1,{box},0.9\n" for f, p, box in rows if p == 1 or f // 3 != 3
        ),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_results_are_motchallenge_rows(sequence, tmp_path):
    main([str(sequence), "--results", str(tmp_path / "out")])
    rows = (tmp_path / "out" / "walk-01.txt").read_text().splitlines()
    assert rows[0] == "1,1,102.00,50.00,40.00,120.00,0.9000,-1,-1,-1"
    assert len(rows) == 37


def test_filling_the_gap_gives_a_perfect_score(sequence, tmp_path, capsys):
    pytest.importorskip("trackeval")
    main([str(sequence), "--results", str(tmp_path / "out")])
    assert "ours, offline and filled 100.0 100.0 0" in " ".join(capsys.readouterr().out.split())


def test_a_folder_that_is_no_sequence_gets_one_line(tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        main([str(tmp_path), "--results", str(tmp_path / "out")])
    assert "no usable seqinfo.ini" in capsys.readouterr().err
