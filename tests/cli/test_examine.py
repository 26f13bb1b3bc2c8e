import pytest


@pytest.mark.slow
def test_examine_accept_and_undo(cli, tmp_path):
    cli("demo", tmp_path, "--images", 12, "--no-window")
    before = cli("status", tmp_path, "--json").json
    assert "No label was changed" in cli("examine", tmp_path).out
    assert cli("status", tmp_path, "--json").json["final"] == before["final"]
    items = cli("queue", tmp_path, "--kind", "all", "--json").json
    sure = [item for item in items if item["confidence"] >= 0.7]
    assert f"Accepted {len(sure)} suggestions" in cli("accept", tmp_path, "--sure", 0.7).out
    assert all(item["confidence"] < 0.7 for item in cli("queue", tmp_path, "--kind", "all", "--json").json)
    assert "between 0 and 1" in cli("accept", tmp_path, "--sure", 90, fails=True).err
    cli("undo", tmp_path)
    assert cli("queue", tmp_path, "--kind", "all", "--json").json == items
