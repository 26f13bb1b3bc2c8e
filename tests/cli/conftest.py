import json
from dataclasses import dataclass

import pytest

from dsa_review.cli.main import run


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs a command, which must succeed unless `fails`. `cli.windows` lists the projects it would show."""

    def command(*arguments, fails=False):
        code = run(
            [str(argument) for argument in arguments], lambda project: command.windows.append(project) or 0
        )
        outcome = Outcome(code, *capsys.readouterr())
        assert bool(code) == fails, outcome.err
        assert not fails or (outcome.out == "" and 1 <= len(outcome.err.splitlines()) <= 2)
        return outcome

    command.windows = []
    return command
