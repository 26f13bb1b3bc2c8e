import pytest

from tests.support.crashes import kill_repeatedly


@pytest.mark.slow
def test_a_killed_process_loses_nothing_that_it_acknowledged(tmp_path):
    survived, decisions = kill_repeatedly(tmp_path, kills=12)
    assert survived == {"decide": 3, "import": 3, "export": 3, "create": 3}
    assert decisions >= 3
